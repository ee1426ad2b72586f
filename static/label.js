// The single view: one key per item, with the next pictures already decoded and saving in the background.

import { call, pause } from "./api.js";
import { Outbox } from "./outbox.js";

const REFILL_BELOW = 30;
const byId = (id) => document.getElementById(id);
const { api, campaign, user } = byId("workbench").dataset;
const campaignUrl = `${api}/campaigns/${campaign}`;

const queue = []; // the item on show comes first
const history = []; // { item, key }, with no key for a skip
const known = new Set();
let status = { size: 0, labelled: 0 };
let labelled = 0;
let refilling = false;

const outbox = new Outbox(user, (problem) => {
  byId("saving").textContent = outbox.size ? `${outbox.size} unsaved` : "All saved";
  if (problem === undefined) return;
  byId("trouble").textContent = problem;
  byId("trouble").hidden = !problem;
});

function enqueue({ item_id: id, name }) {
  const image = Object.assign(new Image(), { id: "cutout", className: "pixels", alt: name });
  const item = { id, name, image, ready: false };
  image.dataset.name = name;
  known.add(id);
  queue.push(item);
  (async () => {
    while (!item.ready) {
      image.src = `${api}/items/${id}/picture`;
      item.ready = await image.decode().then(() => true, () => pause(1000));
    }
    if (item === queue[0]) show();
  })();
}

async function refill() {
  if (refilling) return;
  refilling = true;
  await outbox.flush();
  const decided = history.length;
  const answer = await call("GET", `${campaignUrl}/queue`).catch(() => pause(1000));
  refilling = false;
  if (!answer || (!queue.length && decided !== history.length)) return refill();
  status = answer;
  if (decided === history.length) labelled = answer.labelled;
  answer.items.filter((item) => !known.has(item.item_id)).forEach(enqueue);
  show();
}

function show() {
  const item = queue[0];
  const finished = !item && !refilling;
  byId("stage").replaceChildren(item?.ready ? item.image : "Loading…");
  byId("stage").hidden = finished;
  byId("finished").hidden = !finished;
  byId("name").textContent = item?.name ?? "";
  byId("count").textContent = `${labelled} of ${status.size} labelled`;
  document.querySelector("#workbench progress").value = labelled;
  const skipped = status.size - labelled;
  byId("revisit").hidden = status.closed || !skipped;
  byId("why").textContent = status.closed
    ? "This campaign is closed."
    : skipped ? `Only the ${skipped} that you skipped are left.` : "This campaign is complete.";
}

// With no words, the item is skipped. Nothing happens until its picture is on show.
function decide(words) {
  if (!queue[0]?.ready) return;
  const item = queue.shift();
  const key = words && crypto.getRandomValues(new BigUint64Array(2)).join("-");
  if (words) outbox.add("POST", `${api}/submissions`, { key, answers: [{ item: item.id, words }] });
  else outbox.add("PUT", `${campaignUrl}/skips/${item.id}`);
  history.push({ item, key });
  labelled += words ? 1 : 0;
  byId("last").textContent = `Last: ${words?.join(" · ") ?? "skipped"}`;
  if (!queue.length || (queue.length < REFILL_BELOW && known.size < status.size)) refill();
  show();
}

function undo() {
  if (!history.length) return;
  const { item, key } = history.pop();
  if (key) outbox.add("POST", `${api}/submissions/undo`, { key });
  else outbox.add("DELETE", `${campaignUrl}/skips/${item.id}`);
  queue.unshift(item);
  labelled -= key ? 1 : 0;
  byId("last").textContent = "Undone";
  show();
}

for (const button of document.querySelectorAll("[data-words]")) {
  button.addEventListener("click", () => decide(JSON.parse(button.dataset.words)));
}
byId("skip").addEventListener("click", () => decide());
byId("undo").addEventListener("click", undo);
byId("revisit").addEventListener("click", () => {
  outbox.add("DELETE", `${campaignUrl}/skips`);
  known.clear();
  history.length = 0;
  refill();
});
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`)?.click();
});

refill();
