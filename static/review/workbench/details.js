// The panel with an item's metadata and notes, and its scores and votes where they may be seen.

import { callAsAuthor } from "../../web/api.js";
import * as outbox from "../outbox.js";
import { titleOf } from "./pad.js";
import { api, byId, control, element, itemPage, on, scoreText, utc } from "./page.js";

const panel = byId("details");
const note = byId("note");
let item = null; // { id, blind }
let savedNote = "";
let timer;

// With `blind`, scores and votes stay hidden even from a lead, who could otherwise see them.
export function describe(id, blind = false) {
  if (item?.id === id && item?.blind === blind) return;
  if (item?.id !== id) {
    saveNote();
    note.value = savedNote = "";
  }
  item = id ? { id, blind } : null;
  for (const [action, path] of [["open", ""], ["like", "/like"]]) {
    if (id) control(action)?.setAttribute("href", itemPage(id) + path);
    else control(action)?.removeAttribute("href");
  }
  byId("facts").replaceChildren();
  refresh();
}

// After a moment, so that passing over items asks for nothing.
function refresh() {
  clearTimeout(timer);
  if (!panel.hidden && item) timer = setTimeout(load, 120, item);
}

async function load(asked) {
  const details = await callAsAuthor("GET", `${api}/items/${asked.id}/details`).catch(() => null);
  if (asked !== item) return;
  if (!details) return byId("facts").replaceChildren(...fact("Details", "cannot be fetched just now"));
  const blind = asked.blind || details.tile.blind;
  const heldNote = outbox.held().findLast((action) => action.do === "note" && action.item === asked.id);
  if (note.value === savedNote) note.value = savedNote = (heldNote ?? details.notes.find((each) => each.mine))?.text ?? "";
  const facts = [
    ...(blind ? [["Score, votes", "hidden until you answer"]] : opinions(details)),
    ...(details.observed_at ? [["Observed", utc(details.observed_at)]] : []),
    ...details.places.map((place) => ["Dataset", place.dataset]),
    ...Object.entries(details.meta).map(([key, value]) => [key, typeof value === "object" ? JSON.stringify(value) : value]),
  ];
  byId("facts").replaceChildren(...facts.flatMap(([name, value]) => fact(name, String(value))));
}

function opinions({ scores, history, notes }) {
  const said = ({ words, reason, ruling }) =>
    [titleOf(words), reason?.replaceAll("_", " "), ruling && "ruling"].filter(Boolean).join(", ");
  return [
    ...history.filter((each) => each.current).map((each) => [each.author, said(each)]),
    ...notes.filter((each) => !each.mine).map((each) => [`${each.author}'s note`, each.text]),
    ...scores.slice(0, 1).map(({ predicted, verdict, version }) => {
      const score = `${scoreText(verdict)} (version ${version})`;
      return predicted === null ? ["Score", score] : ["Predicted", `${predicted.replaceAll(";", ", ") || "no class"}, ${score}`];
    }),
  ];
}

const fact = (name, value) => [element("dt", {}, name), element("dd", {}, value)];

function saveNote() {
  if (!item || note.value === savedNote) return;
  savedNote = note.value;
  outbox.add({ do: "note", item: item.id, text: note.value.toWellFormed().replaceAll("\0", "") });
}

function setOpen(open) {
  panel.hidden = !open;
  control("details").ariaPressed = open;
  refresh();
}

on("details", () => setOpen(panel.hidden));
on("note", () => {
  setOpen(true);
  note.focus();
});
note.addEventListener("blur", saveNote);
note.addEventListener("keydown", (event) => {
  if ((event.key !== "Enter" && event.key !== "Escape") || event.isComposing) return;
  event.preventDefault();
  note.blur();
});
addEventListener("pagehide", saveNote);
outbox.events.addEventListener("action", () => outbox.events.addEventListener("saved", refresh, { once: true }));
setOpen(!panel.hidden);
