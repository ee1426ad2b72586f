// Keys. Each presses a control, whose `data-keys` are its defaults, in order of preference.
// With Shift, the key presses the control whose `data-shifted` names that action, if there is one.

import { byId, control, element, on, recall, remember } from "./page.js";

const SPARE = [..."1234567890abcdefghijklmnopqrstuvwxyz"];
const NAMES = { space: "Space", enter: "Enter", backspace: "⌫" };
const FIXED = /^(arrow|tab$|escape$|shift$|control$|alt|meta$|capslock$|dead$)/;

// Answers come first, so a project's own keys win over the viewer's. Partial answers take what is left.
const isAnswer = (each) => "words" in each.dataset || each.dataset.action === "confirm";
const rank = (each) => (isAnswer(each) ? 0 : "word" in each.dataset ? 2 : 1);
const controls = [...document.querySelectorAll("[data-keys]")].sort((a, b) => rank(a) - rank(b));
const nameOf = (each) => each.dataset.action ?? `only-${each.dataset.word}`;
const help = byId("help");
let chosen = recall("keys") ?? {};
let keyOf = new Map();
let waiting = null; // the control whose new key is being asked for

// In capitals, as on a keyboard, where L cannot be taken for 1.
export const keyName = (each) => NAMES[keyOf.get(each)] ?? keyOf.get(each)?.toUpperCase() ?? "";

function bind() {
  keyOf = new Map();
  const take = (each, keys) => {
    const free = keys.find((key) => key && ![...keyOf.values()].includes(key));
    if (free && !keyOf.has(each)) keyOf.set(each, free);
  };
  for (const each of controls) take(each, [chosen[nameOf(each)]]);
  for (const each of controls) take(each, each.dataset.keys.split(" "));
  for (const each of controls.filter((each) => rank(each) !== 1)) take(each, SPARE);
  for (const each of controls) {
    each.querySelector("kbd")?.replaceChildren(keyName(each));
    each.setAttribute("aria-keyshortcuts", keyName(each));
    shiftedOf(each)?.querySelector("kbd").replaceChildren(`⇧${keyName(each)}`);
  }
  byId("bindings").replaceChildren(...controls.map(bindingRow));
  document.dispatchEvent(new Event("keys"));
}

function shiftedOf(each) {
  return document.querySelector(`[data-shifted="${each.dataset.action}"]`);
}

function bindingRow(each) {
  const key = element("kbd", {}, each === waiting ? "press a key" : keyName(each) || "none");
  const row = element("button", { type: "button", className: "binding" }, key, each.dataset.title);
  row.addEventListener("click", () => {
    waiting = each;
    rebind(each);
  });
  return row;
}

function rebind(focused) {
  bind();
  byId("bindings").children[controls.indexOf(focused)].focus();
}

// A key that is taken is swapped, so that nothing is left without one.
function remap(each, key) {
  const rival = controls.find((other) => keyOf.get(other) === key);
  if (rival) chosen[nameOf(rival)] = keyOf.get(each);
  chosen[nameOf(each)] = key;
  remember("keys", chosen);
}

const typed = (event) => (event.key === " " ? "space" : event.key.toLowerCase());

function controlFor(event) {
  // By position too, for Shift with a digit and for layouts with no Latin letters.
  const placed = /^[a-z]$/.test(typed(event)) ? null : /^(?:Key|Digit)(.)$/.exec(event.code)?.[1].toLowerCase();
  const having = (key) => key && controls.find((each) => keyOf.get(each) === key);
  const found = having(typed(event)) || having(placed);
  return (found && event.shiftKey && shiftedOf(found)) || found;
}

// Whether a key press is meant for the page rather than for a field, the help or the browser.
export function isForPage(event) {
  const inField = event.target.closest("input:not([type=range], [type=checkbox]), textarea, select");
  return !inField && !help.open && !event.ctrlKey && !event.metaKey && !event.altKey;
}

document.addEventListener("keydown", (event) => {
  if (waiting) {
    if (FIXED.test(typed(event)) && event.key !== "Escape") return;
    event.preventDefault();
    const each = waiting;
    waiting = null;
    if (event.key !== "Escape") remap(each, typed(event));
    return rebind(each);
  }
  const presses = event.key === "Enter" || event.key === " ";
  if (presses && event.target.closest("button, a, summary, input")) {
    if (event.repeat) event.preventDefault(); // a held Enter would press the button again and again
    return;
  }
  const found = isForPage(event) && controlFor(event);
  if (!found) return;
  event.preventDefault();
  if (!event.repeat) found.click();
});

// After a click with the pointer, Space and Enter should not press that control again.
document.addEventListener("click", (event) => {
  if (event.detail && !help.open) event.target.closest("button, a, summary")?.blur();
});

on("help", () => help.showModal());
help.addEventListener("click", (event) => event.target === help && help.close());
help.addEventListener("close", () => {
  waiting = null;
  bind();
  control("help").blur();
});
byId("reset-keys").addEventListener("click", () => {
  remember("keys", (chosen = {}));
  bind();
});
bind();
