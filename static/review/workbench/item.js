// An item's own page. What the server says of it is read again once an action is saved.

import * as outbox from "../outbox.js";
import { onAnswer, showTicks } from "./pad.js";
import { byId } from "./page.js";
import { pictureOf } from "./pictures.js";
import { showPicture } from "./viewer.js";

const { item, name, mine } = byId("workbench").dataset;
const picture = pictureOf(item);
let seen = false;

function act(action) {
  outbox.add(action);
  outbox.events.addEventListener("saved", reload, { once: true });
  return true;
}

function reload() {
  if (byId("refused").hidden) location.reload();
}

onAnswer((words) => seen && act({ do: "label", key: outbox.newKey(), answers: [{ item, words }], ruling: byId("ruling")?.checked }));
byId("gold")?.addEventListener("click", ({ target }) => act({ do: "gold", key: outbox.newKey(), item, gold: target.value === "true" }));
byId("exposure")?.addEventListener("click", ({ target }) => act({ do: "exposure", item, bad: target.value === "true" }));
byId("note-form").addEventListener("submit", (event) => {
  event.preventDefault();
  act({ do: "note", item, text: byId("note").value });
});
showTicks(JSON.parse(mine));
showPicture(item, name, await picture);
seen = Boolean((await picture).image);
