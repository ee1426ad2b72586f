// A grid's cursor: the tile that the keys act on, and how the mouse, the arrows and scrolling move it.

import { describe } from "./details.js";
import { isForPage } from "./keys.js";
import { byId, thousands } from "./page.js";
import { box, clearMarks, events, isInView, isOpen, mark, marked, mode, onPage, soon, stateOf, tileOf, withItsFellows } from "./tiles.js";
import { showPicture, showText } from "./viewer.js";

const REST_MS = 250;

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

export const atCursor = () => cursor;

// Call after the tiles on the page have changed.
export function settle() {
  if (returning?.node.isConnected) moveTo(returning);
  else if (!cursor?.node.isConnected) moveTo(successor(), false);
  else if (cursorWasInView && !isInView(cursor)) moveTo(cursor);
  else showCursor();
  lastOrder = onPage();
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

// On to the next open tile, after an answer.
export function advance(mayScroll) {
  const all = onPage();
  const next = all.slice(all.indexOf(cursor)).find(isOpen) ?? all.find(isOpen);
  // Under the mouse the cursor stays, so that a second key corrects the first.
  moveTo(pointer || isOpen(cursor) ? cursor : next ?? cursor, mayScroll && !pointer);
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

export function showCursor() {
  if (cursor?.picture) showPicture(cursor.item_id, cursor.name, cursor.picture);
  else showText(cursor ? "Loading…" : "");
  byId("name").textContent = byId("name").title = cursor?.name ?? "";
  byId("state").textContent = cursor ? stateOf(cursor) : "";
  soon(showTarget);
  describe(cursor?.item_id, mode === "campaign" && !cursor?.mine.length);
}

export function showTarget() {
  const [count, together] = [marked().length, cursor ? withItsFellows(cursor).length : 0];
  byId("target").textContent = count ? `The ${thousands(count)} marked` : together > 1 ? `These ${thousands(together)} together` : "This one";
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
events.addEventListener("pictured", ({ detail: tile }) => tile === cursor && showCursor());
