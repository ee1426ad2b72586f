// A campaign in the grid: a batch at a time, in order of likeness.

import * as outbox from "../outbox.js";
import * as grid from "./grid.js";
import { advance, keepLeases, lease, showFinished } from "./leases.js";
import { control, on } from "./page.js";

const BATCH = 104;
let busy = false;

const open = () => grid.onPage().filter(grid.isOpen);

// A renewal only takes away what others now hold. The next batch also puts away what is answered.
async function take(next) {
  if (busy) return;
  busy = true;
  // Answers that are still on their way hold leases, which the server would count in the new batch.
  if (next && outbox.held().length) await new Promise((resolve) => outbox.events.addEventListener("saved", resolve, { once: true }));
  const answer = await lease(next ? BATCH : Math.max(open().length, 1), next ? "likeness" : "queue").catch(() => null);
  busy = false;
  if (!answer) return;
  if (next) {
    grid.box.replaceChildren(...answer.items.slice(0, BATCH).map((item) => grid.nodeFor({ ...item, mine: [] })));
    grid.box.scrollTop = 0;
    showFinished(answer.exhausted);
  } else {
    const held = new Set(answer.items.map((item) => item.item_id));
    for (const tile of open()) if (!held.has(tile.item_id) && !tile.returned) tile.node.remove();
  }
  grid.settle();
  showNext();
}

function showNext() {
  control("next").classList.toggle("btn-primary", !open().length);
  control("next").classList.toggle("btn-outline-secondary", open().length > 0);
}

grid.events.addEventListener("answered", ({ detail: { count, tiles } }) => {
  advance(count);
  if (count < 0) {
    for (const tile of tiles) tile.returned = true;
    grid.box.prepend(...tiles.map((tile) => tile.node).filter((node) => !node.isConnected));
    showFinished(false);
  }
  showNext();
});
on("next", () => take(true));
keepLeases(() => take(!grid.onPage().length), () => !grid.onPage().length);
take(true);
