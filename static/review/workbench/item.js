// An item's own page. What the server says of it is read again once an action is saved.

import { untilStaying } from "../../web/leaving.js";
import * as outbox from "../outbox.js";
import { onAnswer, onReason, showReasons, showTicks } from "./pad.js";
import { byId, control, on, recall, remember } from "./page.js";
import { pictureOf } from "./pictures.js";
import { showPicture } from "./viewer.js";

const { item, name, mine } = byId("workbench").dataset;
const picture = pictureOf(item);
let seen = false;
// This person's latest vote or ruling, to which a reason is added.
let said = JSON.parse(byId("workbench").dataset.said);

// The actions that take back what was done here. They are kept for the tab, since each save reloads the page.
const undoable = recall(`undo-${item}`, sessionStorage) ?? [];
const undoByKey = ({ key }) => ({ do: "undo", key });
const OPPOSITES = {
  label: undoByKey,
  gold: undoByKey,
  withdraw_ruling: undoByKey,
  exposure: (action) => ({ ...action, bad: !action.bad }),
  note: (action) => ({ ...action, text: byId("note").defaultValue }),
};

// Until the page has reloaded, its buttons still offer what was just done. Doing it twice would take two undos.
let last = "";

function act(action) {
  const deed = JSON.stringify({ ...action, key: null });
  if (deed === last) return true;
  last = deed;
  undoable.push(OPPOSITES[action.do](action));
  return send(action);
}

function send(action) {
  remember(`undo-${item}`, undoable, sessionStorage);
  control("undo").disabled = !undoable.length;
  outbox.add(action);
  outbox.events.addEventListener("saved", reload, { once: true });
  return true;
}

async function reload() {
  await untilStaying();
  if (byId("refused").hidden) location.reload();
}

// The second half of a double click may land on the reloaded page, where the button does the opposite.
function onClick(id, handle) {
  byId(id)?.addEventListener("click", ({ target, detail }) => detail < 2 && handle(target));
}

function answer({ words, reason, ruling }) {
  if (!seen) return false;
  showReasons((said = { words, reason, ruling }));
  return act({ do: "label", key: outbox.newKey(), answers: [{ item, words }], reason, ruling, replace: true });
}

onAnswer((words) => answer({ words, ruling: byId("ruling")?.checked }));
onReason((reason) => reason === said.reason || answer({ ...said, reason }));
onClick("gold", (target) => {
  act({ do: "gold", key: outbox.newKey(), item, gold: target.value === "true", words: JSON.parse(target.dataset.answer) });
});
onClick("withdraw-ruling", () => act({ do: "withdraw_ruling", key: outbox.newKey(), item }));
onClick("exposure", (target) => act({ do: "exposure", item, bad: target.value === "true" }));
byId("note-form").addEventListener("submit", (event) => {
  event.preventDefault();
  act({ do: "note", item, text: byId("note").value });
});
on("undo", () => {
  last = "";
  return send(undoable.pop());
});
control("undo").disabled = !undoable.length;
showTicks(JSON.parse(mine));
showReasons(said);
showPicture(item, name, await picture);
seen = Boolean((await picture).image);
