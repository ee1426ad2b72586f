// A grid's tiles: what each one shows, its picture, its mark, and whether it has been seen.

import { chipOf, titleOf } from "./pad.js";
import { byId, element, recall, remember, scoreText, thousands } from "./page.js";
import { isStalled, pictureOf } from "./pictures.js";

// A tile has been seen once its picture has stood whole on the screen for this long, so scrolling past is not enough.
const SEEN_MS = 400;
// Tiles that have left the page keep their marks and pictures, up to this many.
const KEPT = 500;

export const box = byId("grid");
export const { mode } = byId("workbench").dataset; // "campaign" keeps the viewer blind, and "ruling" makes rulings
export const tiles = new Map(); // by item id, whether on the page or not

// "changed" tells that a tile has been seen or marked, and "pictured" that its picture has come or failed.
// "answered" tells of a change in the number of tiles that this user has answered.
export const events = new EventTarget();

export const onPage = () => [...box.querySelectorAll(".tile")].map((node) => tiles.get(node.dataset.id));
export const isOpen = (tile) => (mode === "ruling" ? !tile.ruled : !tile.mine.length && !tile.words.length && !tile.disputed);
export const tileOf = (node) => tiles.get(node?.closest(".tile")?.dataset.id);
export const marked = () => onPage().filter((tile) => tile.marked);
export const clearMarks = () => marked().forEach((tile) => mark(tile, false));

export function isInView(tile) {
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
    events.dispatchEvent(new Event("changed"));
  }, SEEN_MS);
}

const due = new Set();

export function soon(task) {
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
  events.dispatchEvent(new CustomEvent("pictured", { detail: tile }));
  if (problem) soon(showPictureTrouble);
}

export function showPictureTrouble() {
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

export function forgetOldTiles() {
  for (const { item_id: id, node } of [...tiles.values()].filter((tile) => !tile.node.isConnected).slice(0, -KEPT)) {
    tiles.delete(id);
    nearScreen.unobserve(node);
    onScreen.unobserve(node);
  }
}

export function reflect(action) {
  for (const { item, words } of action.answers ?? []) {
    const tile = tiles.get(item);
    if (!tile) continue;
    if (action.ruling) Object.assign(tile, { words, ruled: true, disputed: false });
    draw(Object.assign(tile, { mine: words }));
  }
}

export function draw(tile) {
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

export function stateOf(tile) {
  const parts = [
    tile.mine.length && `You: ${titleOf(tile.mine)}`,
    tile.disputed ? "Tied" : tile.words.length && `${tile.ruled ? "Ruling" : "Team"}: ${titleOf(tile.words)}`,
    tile.score !== null && `${byId("workbench").dataset.scoreWord} ${scoreText(tile.score)}`,
    tile.blind && "In a campaign: answer to see its score",
  ];
  return parts.filter(Boolean).join(" · ") || "Not labelled";
}

export function mark(tile, value = !tile.marked) {
  if (!tile?.picture?.image) return;
  draw(Object.assign(tile, { marked: value }));
  events.dispatchEvent(new Event("changed"));
}

// Tiles inside a `data-together` are one thing, and share an answer. One that was answered apart keeps its own.
export function withItsFellows(tile) {
  const nodes = [...(tile.node.closest("[data-together]")?.children ?? [tile.node])];
  const vote = (each) => titleOf(each.mine);
  return nodes.map(tileOf).filter((each) => each && vote(each) === vote(tile) && !each.picture?.problem);
}

document.addEventListener("pictures", showPictureTrouble);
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
