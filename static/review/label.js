// The single view: one key per item, with the next pictures already decoded and saving in the background.

import * as outbox from "./outbox.js";
import { describe } from "./workbench/details.js";
import { isForPage } from "./workbench/keys.js";
import { advance, campaign, itemsOf, keepLeases, lease, showFinished } from "./workbench/leases.js";
import { chipOf, onAnswer, onReason, showReasons, showTicks, titleOf } from "./workbench/pad.js";
import { byId, control, element, on, recall, remember } from "./workbench/page.js";
import { pictureOf } from "./workbench/pictures.js";
import { showPicture, showText } from "./workbench/viewer.js";

const STRIP = 10;
const UNDOABLE = 100;
// Hold this many items, or more for a scanner who would get through them in `AHEAD_MS`.
const [FEWEST, MOST, AHEAD_MS] = [40, 150, 5000];

let queue = []; // { id, name, picture, returned }; the first is on show
// { id, name, words, reason, key }, with no words for a skip. An item's last is its answer.
const acts = recall(`acts-${campaign}`, sessionStorage) ?? [];
let reviewed = null; // an item from the strip that is on show instead
let exhausted = false;
let refilling = null;
let refillAt = 0;
let left = Number(byId("workbench").dataset.size);
const answeredAt = [];

const current = () => reviewed ?? queue[0];
const answerTo = (id) => acts.findLast((act) => act.id === id);
const recent = () => [...new Set(acts.map((act) => act.id))].slice(-STRIP).map(answerTo);

function load(id, name) {
  const item = { id, name };
  pictureOf(id).then((picture) => {
    item.picture = picture;
    if (item === current()) show();
  });
  return item;
}

async function refill() {
  if (refilling) return void (refilling.again = true);
  refilling = { again: false };
  const pace = answeredAt.filter((time) => time > performance.now() - 1000).length;
  const wish = Math.min(Math.max(FEWEST, Math.ceil((pace * AHEAD_MS) / 1000)), MOST);
  // Never more than half of what is left, so that a second scanner finds work too.
  const answer = await lease(Math.min(wish, Math.max(10, Math.ceil(left / 2)))).catch(() => null);
  if (answer) {
    const held = new Map(answer.items.map((item) => [item.item_id, item.name]));
    queue = queue.filter((item, place) => held.delete(item.id) || item.returned || place === 0);
    for (const [id, name] of held) queue.push(load(id, name));
    [exhausted, left, refillAt] = [answer.exhausted, answer.wanted, 0.75 * queue.length];
    show();
  }
  const { again } = refilling;
  refilling = null;
  if (again && answer) refill();
}

function show() {
  const item = current();
  showFinished(!item && exhausted);
  if (item?.picture) showPicture(item.id, item.name, item.picture);
  else showText(item || !exhausted ? "Loading…" : "");
  byId("name").textContent = item?.name ?? "";
  byId("reviewing").hidden = !reviewed;
  describe(item?.id, !reviewed || !answerTo(reviewed.id).words);

  const last = reviewed ? answerTo(reviewed.id) : acts.at(-1);
  showReasons(last);
  byId("last").textContent = last ? `${reviewed ? "This one" : "Last"}: ${last.words ? titleOf(last.words) : "skipped"}` : "";
  control("undo").disabled = !acts.length;
  showStrip();
}

const thumbnails = new Map();

function showStrip() {
  const shown = recent();
  for (const [id, thumbnail] of thumbnails) {
    if (!shown.some((act) => act.id === id)) thumbnails.delete(id) && thumbnail.remove();
  }
  for (const act of shown) {
    const thumbnail = thumbnails.get(act.id) ?? addThumbnail(act);
    thumbnail.lastChild.replaceWith(act.words ? chipOf(act.words) : element("span", { className: "chip" }, "skip"));
    thumbnail.ariaLabel = `Change: ${act.words ? titleOf(act.words) : "skipped"}`;
    thumbnail.ariaCurrent = act.id === reviewed?.id;
    thumbnail.style.order = -shown.indexOf(act);
  }
}

function addThumbnail({ id, name }) {
  const image = element("img", { alt: "" });
  const thumbnail = element("button", { type: "button", className: "tile", title: name }, image, element("span"));
  pictureOf(id).then((picture) => {
    if (picture.image) Object.assign(image, { src: picture.image.src, className: picture.image.className });
  });
  thumbnail.addEventListener("click", () => review(reviewed?.id === id ? null : answerTo(id)));
  byId("strip").prepend(thumbnail);
  thumbnails.set(id, thumbnail);
  return thumbnail;
}

function review(act) {
  reviewed = act ? load(act.id, act.name) : null;
  showTicks(act?.words ?? []);
  show();
}

function act({ id, name }, words, reason) {
  const key = outbox.newKey();
  if (words && !answerTo(id)?.words) advance(1);
  acts.push({ id, name, words, reason, key });
  outbox.add(words ? { do: "label", key, answers: [{ item: id, words }], reason, replace: true } : { do: "skip", campaign, item: id });
  saveActs();
}

function saveActs() {
  acts.splice(0, acts.length - UNDOABLE);
  remember(`acts-${campaign}`, acts, sessionStorage);
}

// With no words, the item is skipped. An item can be labelled only while its picture is on show.
function decide(words) {
  const item = current();
  if (!item?.picture || (words && !item.picture.image)) return false;
  if (reviewed) {
    if (words) act(item, words);
    review(null);
    return true;
  }
  queue.shift();
  // If it has come round again, whatever was said of it before is no longer its answer.
  acts.splice(0, acts.length, ...acts.filter((earlier) => earlier.id !== item.id));
  act(item, words);
  showTicks([]);
  answeredAt.push(performance.now());
  answeredAt.splice(0, answeredAt.length - MOST);
  if (queue.length <= refillAt && !refilling) refill();
  show();
  return true;
}

// A reason is part of its answer, so one undo takes back both.
function undo() {
  let undone;
  do {
    undone = acts.pop();
    outbox.add(undone.words ? { do: "undo", key: undone.key } : { do: "unskip", campaign, item: undone.id });
  } while (undone.reason && acts.at(-1)?.id === undone.id);
  saveActs();
  const before = answerTo(undone.id);
  if (undone.words && !before?.words) advance(-1);
  if (!before) {
    queue = [Object.assign(load(undone.id, undone.name), { returned: true }), ...queue.filter((item) => item.id !== undone.id)];
  }
  review(before);
}

onAnswer(decide);
on("skip", () => decide());
on("undo", undo);
byId("resume").addEventListener("click", () => review(null));
onReason((reason) => {
  const last = reviewed ? answerTo(reviewed.id) : acts.at(-1);
  act(last, last.words, reason);
  show();
});
document.addEventListener("keys", showStrip);
document.addEventListener("keydown", (event) => {
  if (!isForPage(event) || event.target.matches("input")) return;
  const shown = recent();
  const place = reviewed ? shown.findIndex((each) => each.id === reviewed.id) : shown.length;
  if (event.key === "ArrowLeft") review(shown[Math.max(place - 1, 0)]);
  else if (event.key === "ArrowRight") review(shown[place + 1]);
  else if (event.key === "Escape") review(null);
});

// What another tab has answered is not asked again here.
outbox.events.addEventListener("action", ({ detail }) => {
  if (!detail.elsewhere) return;
  const answered = new Set(itemsOf(detail.action));
  queue = queue.filter((item) => !answered.has(item.id));
  if (queue.length <= refillAt) refill();
  show();
});

keepLeases(refill, () => !queue.length);
show();
refill();
