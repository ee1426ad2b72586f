// A grid of tiles: mark the exceptions, then label the rest in one stroke.

import * as outbox from "../outbox.js";
import { describe } from "./details.js";
import { isForPage } from "./keys.js";
import { chipOf, onAnswer, titleOf } from "./pad.js";
import { byId, control, element, on, recall, remember, scoreText, thousands } from "./page.js";
import { isStalled, pictureOf } from "./pictures.js";
import { showPicture, showText } from "./viewer.js";

// A tile has been seen once its picture has stood whole on the screen for this long, so scrolling past is not enough.
const SEEN_MS = 400;
const REST_MS = 250;
const UNDOABLE = 200;
// Tiles that have left the page keep their marks and pictures, up to this many.
const KEPT = 500;

export const box = byId("grid");
const { mode } = byId("workbench").dataset; // "campaign" keeps the viewer blind, and "ruling" makes rulings
const tiles = new Map(); // by item id, whether on the page or not
const undoable = [];
let cursor = null;
// Where the mouse is, while it is the mouse that leads the cursor. The arrows take the lead from it.
let pointer = null;
let lastPointer = "";
let lastScroll = 0;
let cursorWasInView = false;
// The tiles as they stood at the last change, and one that an undo is bringing back to the page.
let lastOrder = [];
let returning = null;
// Where the cursor last stayed. It goes back there when the pointer only crosses tiles on its way to a button.
let rested = null;
let restTimer;

// "answered" tells of a change in the number of tiles that this user has answered.
export const events = new EventTarget();

export const onPage = () => [...box.querySelectorAll(".tile")].map((node) => tiles.get(node.dataset.id));
export const atCursor = () => cursor;
export const isOpen = (tile) => (mode === "ruling" ? !tile.ruled : !tile.mine.length && !tile.words.length && !tile.disputed);
const tileOf = (node) => tiles.get(node?.closest(".tile")?.dataset.id);
export const marked = () => onPage().filter((tile) => tile.marked);
export const clearMarks = () => marked().forEach((tile) => mark(tile, false));
const theRest = () => onPage().filter((tile) => tile.seen && !tile.marked && isOpen(tile));

function isInView(tile) {
  const [frame, { top, bottom, height }] = [box.getBoundingClientRect(), tile.node.getBoundingClientRect()];
  return tile.node.isConnected && Math.min(bottom, frame.bottom) - Math.max(top, frame.top) > Math.min(height, frame.height) / 4;
}

const nearScreen = new IntersectionObserver((changes) => {
  for (const { target, isIntersecting } of changes) if (isIntersecting) load(tiles.get(target.dataset.id));
}, { root: box, rootMargin: "100% 0px" });

const onScreen = new IntersectionObserver((changes) => {
  for (const { target, intersectionRatio } of changes) {
    const tile = tiles.get(target.dataset.id);
    if (tile) watch(Object.assign(tile, { whole: intersectionRatio >= 0.9 }));
  }
}, { threshold: 0.9 });

function watch(tile) {
  clearTimeout(tile.timer);
  if (tile.seen || !tile.whole || !tile.picture?.image || document.hidden || byId("help").open) return;
  tile.timer = setTimeout(() => {
    tile.seen = true;
    soon(showCounts);
  }, SEEN_MS);
}

const due = new Set();

function soon(task) {
  if (!due.has(task)) requestAnimationFrame(() => due.delete(task) && task());
  due.add(task);
}

async function load(tile) {
  if (!tile) return;
  nearScreen.unobserve(tile.node);
  tile.picture ??= await pictureOf(tile.item_id);
  const { image, problem } = tile.picture;
  const copy = image && element("img", { src: image.src, className: image.className, alt: "", draggable: false });
  tile.node.firstChild.replaceWith(copy ?? element("span", { className: "small p-1", title: problem }, "No picture"));
  watch(tile);
  if (tile === cursor) showCursor();
  if (problem) soon(showPictureTrouble);
}

function showPictureTrouble() {
  const problems = onPage().map((tile) => tile.picture?.problem).filter(Boolean);
  const count = problems.length === 1 ? "1 picture" : `${thousands(problems.length)} pictures`;
  const lost = problems.length ? `${count} cannot be shown, and will get no label. ${problems[0]}` : "";
  byId("picture-trouble").textContent = isStalled() ? "The pictures are not arriving; still trying. A tile gets no label until its picture is shown." : lost;
  byId("picture-trouble").hidden = !byId("picture-trouble").textContent;
}

// The element for an item as the server describes it. An item keeps its element, and so its mark.
export function nodeFor(data) {
  let tile = tiles.get(data.item_id);
  if (!tile) {
    const node = element("div", { className: "tile", id: `tile-${data.item_id}`, role: "option" }, element("span"), element("span", { className: "chips" }));
    Object.assign(node.dataset, { id: data.item_id, name: data.name });
    tiles.set(data.item_id, (tile = { node, words: [], mine: [], score: null }));
    nearScreen.observe(node);
    onScreen.observe(node);
  }
  draw(Object.assign(tile, data));
  return tile.node;
}

// Like `replaceChildren`, but what is already in place is left alone, so the scroll position holds.
export function arrange(parent, nodes) {
  for (const child of [...parent.children]) if (!nodes.includes(child)) child.remove();
  nodes.forEach((node, place) => parent.children[place] === node || parent.insertBefore(node, parent.children[place]));
}

// Call after changing what is on the page. Answers that the server has not heard of yet are shown too.
export function settle() {
  const held = outbox.held();
  const undone = new Set(held.filter((action) => action.do === "undo").map((action) => action.key));
  for (const action of held) if (!undone.has(action.key)) reflect(action);
  for (const { item_id: id, node } of [...tiles.values()].filter((tile) => !tile.node.isConnected).slice(0, -KEPT)) {
    tiles.delete(id);
    nearScreen.unobserve(node);
    onScreen.unobserve(node);
  }
  if (returning?.node.isConnected) moveTo(returning);
  else if (!cursor?.node.isConnected) moveTo(successor(), false);
  else if (cursorWasInView && !isInView(cursor)) moveTo(cursor);
  else showCursor();
  lastOrder = onPage();
  showCounts();
  showPictureTrouble();
}

// Where the cursor goes when its tile has left the page: to the next that is on screen.
function successor() {
  const inView = onPage().filter(isInView);
  const following = lastOrder.slice(lastOrder.indexOf(cursor) + 1).filter((tile) => inView.includes(tile));
  return following.find(isOpen) ?? inView.find(isOpen) ?? inView[0] ?? onPage()[0];
}

// Put the cursor back on a tile, now or as soon as that is on the page again.
export function returnTo(tile) {
  if (tile?.node.isConnected) moveTo(tile);
  else returning = tile;
}

function reflect(action) {
  for (const { item, words } of action.answers ?? []) {
    const tile = tiles.get(item);
    if (!tile) continue;
    if (action.ruling) Object.assign(tile, { words, ruled: true, disputed: false });
    draw(Object.assign(tile, { mine: words }));
  }
}

function draw(tile) {
  const chip = (text, className = "") => element("span", { className: `chip ${className}` }, text);
  const words = tile.mine.length ? tile.mine : tile.words;
  const chips = [];
  if (tile.disputed) chips.push(chip("tie"));
  if (words.length && (tile.mine.length || !tile.disputed)) {
    chips.push(chipOf(words));
    chips.at(-1).classList.toggle("theirs", !tile.mine.length);
  }
  if (tile.gold) chips.push(chip("★"));
  if (tile.bad_exposure) chips.push(chip("bad"));
  if (tile.score !== null) chips.push(chip(scoreText(tile.score), "score"));
  tile.node.lastChild.replaceChildren(...chips);
  tile.node.classList.toggle("answered", !isOpen(tile));
  tile.node.ariaSelected = Boolean(tile.marked);
  tile.node.ariaLabel = `${tile.name}: ${stateOf(tile)}`;
}

function stateOf(tile) {
  const parts = [
    tile.mine.length && `You: ${titleOf(tile.mine)}`,
    tile.disputed ? "Tied" : tile.words.length && `${tile.ruled ? "Ruling" : "Team"}: ${titleOf(tile.words)}`,
    tile.score !== null && `${byId("workbench").dataset.scoreWord} ${scoreText(tile.score)}`,
    tile.blind && "In a campaign: answer to see its score",
  ];
  return parts.filter(Boolean).join(" · ") || "Not labelled";
}

function moveTo(tile, scroll = true, passing = false) {
  clearTimeout(restTimer);
  if (passing) restTimer = setTimeout(() => (rested = tile), REST_MS);
  else rested = tile;
  if (tile === returning) returning = null;
  cursor?.node.classList.remove("cursor");
  cursor = tile ?? null;
  cursor?.node.classList.add("cursor");
  if (scroll) cursor?.node.scrollIntoView({ block: "nearest" });
  lastScroll = box.scrollTop;
  cursorWasInView = Boolean(cursor) && isInView(cursor);
  box.setAttribute("aria-activedescendant", cursor?.node.id ?? "");
  showCursor();
}

function showCursor() {
  if (cursor?.picture) showPicture(cursor.item_id, cursor.name, cursor.picture);
  else showText(cursor ? "Loading…" : "");
  byId("name").textContent = byId("name").title = cursor?.name ?? "";
  byId("state").textContent = cursor ? stateOf(cursor) : "";
  soon(showTarget);
  describe(cursor?.item_id, mode === "campaign" && !cursor?.mine.length);
}

function showTarget() {
  const [count, together] = [marked().length, cursor ? withItsFellows(cursor).length : 0];
  byId("target").textContent = count ? `The ${thousands(count)} marked` : together > 1 ? `These ${thousands(together)} together` : "This one";
}

function showCounts() {
  const rest = theRest().length;
  showTarget();
  byId("rest")?.replaceChildren(`Rest: ${thousands(rest)}`);
  for (const button of document.querySelectorAll("[data-shifted]")) button.disabled = !rest;
  control("undo").disabled = !undoable.length;
}

function mark(tile, value = !tile.marked) {
  if (!tile?.picture?.image) return;
  draw(Object.assign(tile, { marked: value }));
  soon(showCounts);
}

// Tell the scanner what was done, and keep the way back.
export function did(text, takeBack) {
  undoable.push(takeBack);
  undoable.splice(0, undoable.length - UNDOABLE);
  byId("last").textContent = text;
  showCounts();
}

// Scrolling brings another tile under the mouse, and that is then the one pointed at.
function followScroll() {
  if (lastScroll === (lastScroll = box.scrollTop)) return;
  const tile = pointer && tileOf(document.elementFromPoint(pointer.x, pointer.y));
  if (tile && document.activeElement !== byId("note")) moveTo(tile, false);
  else cursorWasInView = Boolean(cursor) && isInView(cursor);
}

// The tile at the cursor, for a key to act on. One that is off the screen is shown first, and not acted on.
export function aimedAt() {
  followScroll();
  returning = null;
  if (!cursor || isInView(cursor)) return cursor;
  moveTo(cursor);
  byId("last").textContent = "The cursor was off the screen, so nothing was done. Here it is.";
  return null;
}

function targets() {
  return marked().length ? marked() : [aimedAt()].filter((tile) => tile?.picture?.image);
}

// Tiles inside a `data-together` are one thing, and share an answer. One that was answered apart keeps its own.
function withItsFellows(tile) {
  const nodes = [...(tile.node.closest("[data-together]")?.children ?? [tile.node])];
  const vote = (each) => titleOf(each.mine);
  return nodes.map(tileOf).filter((each) => each && vote(each) === vote(tile) && !each.picture?.problem);
}

function answer(words, sweep) {
  const chosen = sweep ? theRest() : marked().length ? marked() : targets().flatMap(withItsFellows);
  if (!chosen.length) return false;
  const before = chosen.map(({ mine, words, ruled, disputed, marked }) => ({ mine, words, ruled, disputed, marked }));
  const newly = chosen.filter((tile) => !tile.mine.length).length;
  const keys = [];
  for (const tile of chosen) tile.marked = false;
  for (let start = 0; start < chosen.length; start += outbox.MAX_ANSWERS) {
    const answers = chosen.slice(start, start + outbox.MAX_ANSWERS).map((tile) => ({ item: tile.item_id, words }));
    keys.push(outbox.newKey());
    outbox.add({ do: "label", key: keys.at(-1), answers, ruling: mode === "ruling", replace: true });
  }
  did(`${thousands(chosen.length)} labelled: ${titleOf(words)}`, () => {
    for (const key of keys) outbox.add({ do: "undo", key });
    chosen.forEach((tile, place) => {
      tiles.set(tile.item_id, tile);
      draw(Object.assign(tile, before[place]));
    });
    events.dispatchEvent(new CustomEvent("answered", { detail: { count: -newly, tiles: chosen } }));
    returnTo(chosen[0]);
  });
  const all = onPage();
  const next = all.slice(all.indexOf(cursor)).find(isOpen) ?? all.find(isOpen);
  // Under the mouse the cursor stays, so that a second key corrects the first.
  moveTo(pointer || isOpen(cursor) ? cursor : next ?? cursor, !sweep && !pointer);
  events.dispatchEvent(new CustomEvent("answered", { detail: { count: newly, tiles: chosen } }));
  return true;
}

// The nearest tile in the next row up or down.
function neighbour(direction) {
  const from = cursor.node.getBoundingClientRect();
  const distance = (tile) => {
    const to = tile.node.getBoundingClientRect();
    const down = (to.top - from.top) * direction;
    return down > 1 ? 1000 * down + Math.abs(to.left - from.left) : Infinity;
  };
  const ranked = onPage().map((tile) => [distance(tile), tile]).sort(([a], [b]) => (a < b ? -1 : 1));
  return ranked[0][0] < Infinity ? ranked[0][1] : cursor;
}

onAnswer(answer);
on("mark", () => mark(aimedAt()));
on("undo", () => {
  undoable.pop()();
  byId("last").textContent = "Undone";
  showCounts();
});
// A gold item's answer is the one that its tile shows.
on("gold", () => {
  const shown = (tile) => (tile.mine.length ? tile.mine : tile.words);
  const chosen = targets().filter((tile) => tile.mine.length || (tile.words.length && !tile.disputed));
  if (!chosen.length) return void (byId("last").textContent = "Only a labelled item can be gold.");
  const gold = !chosen.every((tile) => tile.gold);
  const changed = chosen.filter((tile) => Boolean(tile.gold) !== gold);
  if (gold && changed.some((tile) => tile.ruled && !shown(tile).every((word) => tile.words.includes(word)))) {
    return void (byId("last").textContent = "A ruling says otherwise. Open the item to change or withdraw it.");
  }
  const before = changed.map(({ gold, words, ruled, disputed }) => ({ gold, words, ruled, disputed }));
  const keys = changed.map((tile) => {
    const key = outbox.newKey();
    outbox.add({ do: "gold", key, item: tile.item_id, gold, words: shown(tile) });
    draw(Object.assign(tile, { gold, marked: false, ruled: gold }, gold && { words: shown(tile), disputed: false }));
    return key;
  });
  showCursor();
  did(`${changed.length} ${gold ? "made gold" : "no longer gold"}`, () => {
    for (const key of keys) outbox.add({ do: "undo", key });
    changed.forEach((tile, place) => draw(Object.assign(tile, before[place])));
    showCursor();
  });
});

let anchor = null;
box.addEventListener("click", (event) => {
  const tile = tileOf(event.target);
  // The second half of a double click can land on a tile that has only just moved there.
  if (!tile || (event.detail > 1 && tile !== anchor)) return;
  const all = onPage();
  if (event.shiftKey && all.includes(anchor)) {
    const [first, last] = [all.indexOf(anchor), all.indexOf(tile)].sort((a, b) => a - b);
    for (const each of all.slice(first, last + 1)) if (each.seen || each.whole) mark(each, true);
  } else mark(tile);
  moveTo((anchor = tile), false);
});
// Only when the pointer itself moves, not when tiles move under it.
box.addEventListener("pointermove", (event) => {
  const moved = lastPointer !== (lastPointer = `${event.clientX},${event.clientY}`);
  const tile = tileOf(event.target);
  const writing = document.activeElement === byId("note");
  if (!moved || writing || event.pointerType !== "mouse") return;
  pointer = { x: event.clientX, y: event.clientY };
  if (tile && tile !== cursor) moveTo(tile, false, true);
});
box.addEventListener("pointerleave", () => {
  pointer = null;
  if (rested?.node.isConnected) moveTo(rested, false);
});
box.addEventListener("scroll", followScroll);
document.addEventListener("keydown", (event) => {
  if (!isForPage(event) || !cursor || event.target.matches("input")) return;
  if (event.key === "Escape") return clearMarks();
  const beside = (steps) => onPage()[onPage().indexOf(cursor) + steps] ?? cursor;
  const move = {
    ArrowLeft: () => beside(-1),
    ArrowRight: () => beside(1),
    ArrowUp: () => neighbour(-1),
    ArrowDown: () => neighbour(1),
  }[event.key];
  if (!move) return;
  event.preventDefault();
  pointer = returning = null;
  moveTo(move());
});
outbox.events.addEventListener("action", ({ detail }) => {
  reflect(detail.action);
  soon(showCounts);
});
document.addEventListener("pictures", showPictureTrouble);
// After Back, a browser would show what was last typed, which is not the filter that this page applies.
addEventListener("pageshow", () => byId("filter")?.reset());
document.addEventListener("keys", () => onPage().forEach(draw));
document.addEventListener("visibilitychange", () => onPage().forEach(watch));
byId("help").addEventListener("close", () => onPage().forEach(watch));

const size = byId("tile-size");
const sizeSetting = `tile-${size.defaultValue}`;
size.value = recall(sizeSetting) ?? size.value;
function resize() {
  box.style.setProperty("--tile", `${size.value}px`);
  box.classList.toggle("large", size.value >= 120);
  box.classList.toggle("enlarged", size.value >= 157);
}
size.addEventListener("input", () => {
  remember(sizeSetting, size.value);
  resize();
});
size.addEventListener("pointerup", () => size.blur());
resize();
