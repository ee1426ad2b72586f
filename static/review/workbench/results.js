// A grid that fills from a paged list as it is scrolled: a filter's results, look-alikes or disputes.

import { callAsAuthor, pause } from "../../web/api.js";
import { showTrouble } from "../outbox.js";
import * as grid from "./grid.js";
import { byId, thousands } from "./page.js";

const { source } = byId("workbench").dataset;
let cursor = null;
let busy = false;
let ended = !source;

async function loadMore() {
  const { scrollHeight, scrollTop, clientHeight } = grid.box;
  if (busy || ended || scrollHeight - scrollTop > 2 * clientHeight) return;
  busy = true;
  const url = new URL(source, location);
  if (cursor) url.searchParams.set("cursor", cursor);
  try {
    const page = await callAsAuthor("GET", url);
    grid.box.append(...page.results.map(grid.nodeFor).filter((node) => !node.isConnected));
    grid.settle();
    [cursor, ended] = [page.next_cursor, !page.next_cursor];
    const count = grid.onPage().length;
    byId("found").textContent = count || ended ? `${thousands(count)}${ended ? "" : "+"} found` : "Searching…";
    if (page.note || count) Object.assign(byId("note-on-filter") ?? {}, { textContent: page.note, hidden: count > 0 });
    byId("finished").hidden = count > 0 || !ended;
    showTrouble(null);
  } catch (error) {
    ended = [400, 404, 422].includes(error.status);
    if (ended) {
      byId("why").textContent = error.message;
      byId("finished").hidden = false;
    } else {
      showTrouble(error);
      await pause(1000);
    }
  }
  busy = false;
  loadMore();
}

grid.box.addEventListener("scroll", loadMore);
byId("tile-size").addEventListener("input", loadMore);
// Fields left empty stay out of the address.
byId("filter")?.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});
byId("filter")?.addEventListener("change", (event) => event.target.matches("select") && event.target.form.requestSubmit());
byId("to-campaign")?.addEventListener("formdata", ({ formData }) => {
  formData.set("marked", grid.onPage().filter((tile) => tile.marked).map((tile) => tile.item_id).join());
});
grid.settle();
loadMore();
