// Sends frames to be searched, one at a time, and shows their candidates.

import { noteItems } from "../transfer/notes.js";
import { call } from "../web/api.js";

const byId = (id) => document.getElementById(id);
const form = byId("find");
const fixed = (digits, ...values) => (values[0] === null ? "" : values.map((value) => value.toFixed(digits)).join(", "));

function addRow(found) {
  const row = byId("candidates").insertRow();
  const ends = [fixed(1, found.x1, found.y1), fixed(1, found.x2, found.y2), fixed(5, found.ra1, found.dec1)];
  for (const text of [found.frame, found.plausible ? "yes" : "no", fixed(1, found.snr), ...ends]) {
    row.insertCell().textContent = text;
  }
}

async function search(files) {
  const answers = [];
  for (const file of files) {
    byId("summary").textContent = `Searching ${file.name}…`;
    const body = new FormData();
    body.append("files", file);
    const answer = await call("POST", form.dataset.url, body);
    answers.push(answer);
    answer.candidates.forEach(addRow);
    for (const { name, reason } of answer.rejections) {
      byId("rejections").appendChild(document.createElement("li")).textContent = `${name}: ${reason}`;
    }
    byId("notes").replaceChildren(...noteItems(answers));
  }
  // Each answer's table begins with the same header.
  const tables = answers.map(({ table }, place) => (place ? table.slice(table.indexOf("\n") + 1) : table));
  Object.assign(byId("download"), { href: URL.createObjectURL(new Blob(tables, { type: "text/csv" })), hidden: false });
  const all = answers.flatMap((answer) => answer.candidates);
  return `${all.length} candidates, ${all.filter((found) => found.plausible).length} of them plausible.`;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  for (const id of ["candidates", "notes", "rejections"]) byId(id).replaceChildren();
  byId("findings").hidden = false;
  byId("download").hidden = form.elements.search.disabled = true;
  byId("summary").textContent = await search([...form.elements.files.files]).catch((error) => error.message);
  form.elements.search.disabled = false;
});
