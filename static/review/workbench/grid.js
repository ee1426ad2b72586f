// A grid of tiles: mark the exceptions, then label the rest in one stroke.

import * as outbox from "../outbox.js";
import * as cursor from "./cursor.js";
import { onAnswer, titleOf } from "./pad.js";
import { byId, control, on, thousands } from "./page.js";
import { draw, events, forgetOldTiles, isOpen, mark, marked, mode, onPage, reflect, showPictureTrouble, soon, tiles, withItsFellows } from "./tiles.js";

export { aimedAt, atCursor, returnTo } from "./cursor.js";
export { arrange, box, clearMarks, events, isOpen, marked, nodeFor, onPage } from "./tiles.js";

const UNDOABLE = 200;
const undoable = [];

const theRest = () => onPage().filter((tile) => tile.seen && !tile.marked && isOpen(tile));

// Call after changing what is on the page. Answers that the server has not heard of yet are shown too.
export function settle() {
  const held = outbox.held();
  const undone = new Set(held.filter((action) => action.do === "undo").map((action) => action.key));
  for (const action of held) if (!undone.has(action.key)) reflect(action);
  forgetOldTiles();
  cursor.settle();
  showCounts();
  showPictureTrouble();
}

function showCounts() {
  const rest = theRest().length;
  cursor.showTarget();
  byId("rest")?.replaceChildren(`Rest: ${thousands(rest)}`);
  for (const button of document.querySelectorAll("[data-shifted]")) button.disabled = !rest;
  control("undo").disabled = !undoable.length;
}

// Tell the scanner what was done, and keep the way back.
export function did(text, takeBack) {
  undoable.push(takeBack);
  undoable.splice(0, undoable.length - UNDOABLE);
  byId("last").textContent = text;
  showCounts();
}

function targets() {
  return marked().length ? marked() : [cursor.aimedAt()].filter((tile) => tile?.picture?.image);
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
    cursor.returnTo(chosen[0]);
  });
  cursor.advance(!sweep);
  events.dispatchEvent(new CustomEvent("answered", { detail: { count: newly, tiles: chosen } }));
  return true;
}

onAnswer(answer);
on("mark", () => mark(cursor.aimedAt()));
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
  cursor.showCursor();
  did(`${changed.length} ${gold ? "made gold" : "no longer gold"}`, () => {
    for (const key of keys) outbox.add({ do: "undo", key });
    changed.forEach((tile, place) => draw(Object.assign(tile, before[place])));
    cursor.showCursor();
  });
});

events.addEventListener("changed", () => soon(showCounts));
outbox.events.addEventListener("action", ({ detail }) => {
  reflect(detail.action);
  soon(showCounts);
});
// After Back, a browser would show what was last typed, which is not the filter that this page applies.
addEventListener("pageshow", () => byId("filter")?.reset());
