// The drop zone. Files go up in batches, and the labels once every file is stored.

import { call } from "./api.js";

const FILES_PER_REQUEST = 500;
const REJECTIONS_SHOWN = 1000;
const byId = (id) => document.getElementById(id);
const form = byId("upload");
const bar = document.querySelector("#report progress");
let chosen = []; // [path, file]

function choose(files) {
  chosen = files;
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
  for (const entry of entries) {
    // As on the command line, a lone folder's own name is not part of its files' paths.
    const lone = entries.length === 1 && entry.isDirectory;
    if (lone) form.elements.dataset.value ||= entry.name;
    for await (const file of walk(entry, lone ? "" : entry.name)) files.push(file);
  }
  choose(files);
}

function* requests() {
  for (let start = 0; start < chosen.length; start += FILES_PER_REQUEST) {
    const body = new FormData();
    for (const [path, file] of chosen.slice(start, start + FILES_PER_REQUEST)) body.append("files", file, path);
    yield body;
  }
  for (const table of form.elements.labels.files) {
    const body = new FormData();
    body.append("labels", table);
    yield body;
  }
}

async function upload() {
  const url = `${form.getAttribute("data-datasets")}/${encodeURIComponent(form.elements.dataset.value.trim())}/items`;
  const bodies = [...requests()];
  const total = { new: 0, known: 0, rejected: 0 };
  if (!bodies.length) return "Choose files or a table of labels first.";
  let labels = "";
  for (const [number, body] of bodies.entries()) {
    const answer = await call("POST", url, body);
    bar.value = (number + 1) / bodies.length;
    for (const count in total) total[count] += answer[count];
    for (const { name, reason } of [...answer.rejections, ...(answer.labels?.rejections ?? [])]) {
      if (byId("rejections").childElementCount === REJECTIONS_SHOWN) break;
      byId("rejections").appendChild(document.createElement("li")).textContent = `${name}: ${reason}`;
    }
    if (answer.labels) {
      const { changed, unchanged, blank, rejected } = answer.labels;
      labels = ` Labels: ${changed} stored, ${unchanged} unchanged, ${blank} left blank, ${rejected} rejected.`;
    }
  }
  return `${total.new} new, ${total.known} known, ${total.rejected} rejected.${labels}`;
}

async function refreshListing() {
  const page = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  byId("listing").replaceChildren(...page.getElementById("listing").childNodes);
}

form.elements.files.addEventListener("change", ({ target }) => choose([...target.files].map((f) => [f.name, f])));
for (const type of ["dragover", "dragleave", "drop"]) {
  byId("drop").addEventListener(type, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", type === "dragover");
    if (type === "drop") drop(event);
  });
}
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = form.querySelector("button");
  button.disabled = true;
  byId("report").hidden = bar.hidden = false;
  bar.removeAttribute("value");
  byId("summary").textContent = "Uploading…";
  byId("rejections").replaceChildren();
  const summary = await upload().catch((error) => `${error.message} What was stored is kept, and sending it again is safe.`);
  await refreshListing().finally(() => {
    byId("summary").textContent = summary;
    button.disabled = false;
    bar.hidden = true;
  });
});
