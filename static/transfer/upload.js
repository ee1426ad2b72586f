// The drop zone. Files go up in batches, and tables of labels once every file is stored.

import { call } from "../web/api.js";
import { noteItems } from "./notes.js";

const FILES_PER_REQUEST = 1000;
const FOLDERS_TOLD = 100;
const REJECTIONS_SHOWN = 1000;
const TABLE = /\.(csv|tsv|json|jsonl|ndjson)$/i;
const FITS = /\.(fits?|fts)(\.fz|\.gz)?$/i;
const byId = (id) => document.getElementById(id);
const form = byId("upload");
const bar = document.querySelector("#report progress");
const selects = new Map(); // a word or folder of theirs -> its <select>
let chosen = []; // [path, file]
const NOTHING_CHOSEN = byId("chosen").textContent;
let importKey; // sending the same files again, as with a mapping, continues one import
let spent = {}; // the name and table that belong to the files chosen before, and must not pass to others
let isBusy = false; // reading a dropped folder, or uploading

function setBusy(busy) {
  isBusy = busy;
  for (const element of form.elements) if (["submit", "file"].includes(element.type)) element.disabled = busy;
}

function forgetChoice() {
  if (form.elements.dataset.value === spent.name) form.elements.dataset.value = "";
  if (form.elements.labels.files[0] === spent.table) form.elements.labels.value = "";
  [chosen, spent] = [[], {}];
  byId("chosen").textContent = NOTHING_CHOSEN;
  startAfresh();
}

function startAfresh() {
  importKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
  selects.clear();
  byId("words").replaceChildren();
  byId("mapping").hidden = true;
}

function choose(files) {
  chosen = files.toSorted(([a], [b]) => TABLE.test(a) - TABLE.test(b));
  byId("chosen").textContent = files.length === 1 ? files[0][0] : `${files.length.toLocaleString()} files`;
}

async function* walk(entry, path) {
  if (entry.isFile) return yield [path, await new Promise((...settle) => entry.file(...settle))];
  const reader = entry.createReader();
  for (let children; (children = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    for (const child of children) yield* walk(child, path ? `${path}/${child.name}` : child.name);
  }
}

async function drop(event) {
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  const files = entries.length ? [] : [...event.dataTransfer.files].map((file) => [file.name, file]);
  forgetChoice();
  byId("chosen").textContent = "Reading…";
  for (const entry of entries) {
    // As on the command line, a lone folder's own name is not part of its files' paths.
    const lone = entries.length === 1 && entry.isDirectory;
    if (lone && !form.elements.dataset.value) form.elements.dataset.value = spent.name = entry.name;
    for await (const file of walk(entry, lone ? "" : entry.name)) files.push(file);
  }
  choose(files);
}

// A FITS file may be the mask of another whose name has the same numbers, or part of its triplet, so those stay together
// unless there are thousands.
function inBatches(parts, size) {
  const batches = [];
  const batchOf = new Map();
  for (const part of parts) {
    const [, folder, name] = (part[2] ?? "").match(/^(.*\/)?(.*)$/s);
    const family = FITS.test(name) ? JSON.stringify([folder, name.match(/\d+/g)]) : part;
    if (!batchOf.has(family) || batchOf.get(family).length >= 6 * size) {
      if (!batches.length || batches.at(-1).length >= size) batches.push([]);
      batchOf.set(family, batches.at(-1));
    }
    batchOf.get(family).push(part);
  }
  return batches;
}

function requests(dryRun) {
  const parts = chosen.map(([path, file]) => ["files", file, path]);
  parts.push(...[...form.elements.labels.files].map((table) => ["labels", table]));
  const mapped = [...selects].filter(([, select]) => select.selectedIndex > 0);
  const mapping = JSON.stringify(Object.fromEntries(mapped.map(([word, select]) => [word, select.value])));
  // With these the server can tell a set of class folders from a batch that holds only one of them.
  const folders = [...new Set(chosen.map(([path]) => path.replace(/[^/]*$/, "")))].slice(0, FOLDERS_TOLD).join("\n");
  const fields = { mapping, folders, key: importKey, dry_run: dryRun };
  if (form.elements.folder_labels.value) fields.folder_labels = form.elements.folder_labels.value;
  // A dry run stores nothing for a later request to find, so it is one request.
  return inBatches(parts, dryRun ? Infinity : FILES_PER_REQUEST).map((batch) => {
    const body = new FormData();
    for (const field of Object.entries(fields)) body.append(...field);
    for (const part of batch) body.append(...part);
    return body;
  });
}

function offerMapping(words, what) {
  for (const word of words.filter((word) => !selects.has(word))) {
    const row = byId("word").content.cloneNode(true);
    row.querySelector(".theirs").textContent = word;
    row.querySelector(".what").textContent = what;
    selects.set(word, row.querySelector("select"));
    byId("words").append(row);
    byId("mapping").hidden = false;
  }
}

async function upload(dryRun) {
  const url = `${form.getAttribute("data-datasets")}/${encodeURIComponent(form.elements.dataset.value.trim())}/items`;
  const bodies = requests(dryRun);
  if (!bodies.length) return "Choose files or a table of labels first.";
  const used = { name: form.elements.dataset.value, table: form.elements.labels.files[0] };
  const answers = [];
  for (const body of bodies) {
    const answer = await call("POST", url, body);
    bar.value = answers.push(answer) / bodies.length;
    byId("notes").replaceChildren(...noteItems(answers));
    for (const { name, reason } of [answer.rejections, answer.labels?.rejections ?? [], answer.labels?.differences ?? []].flat()) {
      if (byId("rejections").childElementCount === REJECTIONS_SHOWN) break;
      byId("rejections").appendChild(document.createElement("li")).textContent = `${name}: ${reason}`;
    }
  }
  const labels = answers.map((answer) => answer.labels).filter(Boolean);
  const named = (field) => new Set(answers.flatMap((answer) => Object.keys(answer[field])));
  const [folders, unsure] = [named("other_folders"), named("unsure_folders")];
  offerMapping(labels.flatMap((report) => Object.keys(report.unknown_words)), "word");
  if (folders.size <= 30 && (folders.size > 1 || labels.length)) offerMapping([...folders], "folder");

  const sum = (reports, count) => reports.reduce((total, report) => total + report[count], 0);
  // The files stay chosen only while there may be a reason to send them again.
  if (!dryRun) spent = used;
  if (!dryRun && !selects.size && !unsure.size) forgetChoice();
  return [
    dryRun && "Dry run; nothing was stored.",
    `${sum(answers, "new")} new, ${sum(answers, "known")} known, ${sum(answers, "rejected")} rejected.`,
    labels.length && `Labels: ${sum(labels, "changed")} stored, ${sum(labels, "unchanged")} unchanged,`,
    labels.length && `${sum(labels, "blank")} left blank, ${sum(labels, "rejected")} rejected.`,
    ...labels.flatMap((report) => report.remarks),
    unsure.size && `These folders gave no label; if they should, choose "always" and upload again: ${[...unsure].join(", ")}`,
  ].filter(Boolean).join(" ");
}

async function refreshListing() {
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  byId("listing").replaceChildren(...page.getElementById("listing").childNodes);
}

startAfresh();
form.elements.labels.addEventListener("change", startAfresh);
form.elements.files.addEventListener("change", ({ target }) => {
  forgetChoice();
  choose([...target.files].map((file) => [file.name, file]));
  target.value = ""; // or choosing the same files again would go unnoticed
});
for (const type of ["dragover", "dragleave", "drop"]) {
  byId("drop").addEventListener(type, async (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover" && !isBusy);
    if (type !== "drop" || isBusy) return;
    setBusy(true);
    await drop(event).catch(() => (byId("chosen").textContent = "Some of that could not be read. Drop it again."));
    setBusy(false);
  });
}
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isBusy) return;
  setBusy(true);
  byId("report").hidden = bar.hidden = false;
  bar.removeAttribute("value");
  byId("summary").textContent = "Uploading…";
  for (const id of ["rejections", "notes"]) byId(id).replaceChildren();
  const summary = await upload(event.submitter?.name === "dry_run").catch(
    (error) => `${error.message} What was stored is kept, and sending it again is safe.`,
  );
  await refreshListing().catch(() => {}); // the summary already says if the server is out of reach
  byId("summary").textContent = summary;
  setBusy(false);
  bar.hidden = true;
});
