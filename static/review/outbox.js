// A scanner's actions, held in browser storage and sent in order until the server has confirmed each.
// Every page loads this, so any page of the same user sends what another left. Repeats are harmless.

import { callAsAuthor, pause, projectApi } from "../web/api.js";

const RETRY_MS = 1000;
// The server's limits for one request.
const MAX_ACTIONS = 50;
export const MAX_ANSWERS = 1000;

const { author, project } = document.body.dataset;
const prefix = `skysieve:outbox:${author}:`;
const byId = (id) => document.getElementById(id);
// What storage had no room for. It lasts only as long as the page.
const overflow = new Map();
let sending = false;

// "action" is heard for each action of this project, here or in another tab, and "saved" once none of those is held.
export const events = new EventTarget();

export const newKey = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

// One storage key per action keeps two tabs from overwriting each other.
export function add(action) {
  const order = Math.max(Date.now(), Number(keys().at(-1)?.split(":")[3] ?? 0) + 1);
  const [key, text] = [`${prefix}${order}:${newKey()}`, JSON.stringify({ project, action })];
  try {
    localStorage.setItem(key, text);
  } catch {
    overflow.set(key, text);
  }
  events.dispatchEvent(new CustomEvent("action", { detail: { action, elsewhere: false } }));
  byId("saving").hidden = false;
  send();
}

// This project's unconfirmed actions, oldest first.
export const held = () => entries().filter((entry) => entry.project === project).map((entry) => entry.action);

function keys() {
  return [...Object.keys(localStorage).filter((key) => key.startsWith(prefix)), ...overflow.keys()].sort();
}

function entries() {
  return keys()
    .map((key) => ({ key, ...JSON.parse(overflow.get(key) ?? localStorage.getItem(key)) }))
    .filter((entry) => entry.action); // another tab may just have sent it
}

function showCount() {
  const count = keys().length;
  byId("saving").textContent = count ? `${count} unsaved` : "All saved";
  byId("saving").classList.toggle("unsaved", count > 0);
  if (count) byId("saving").hidden = false;
  if (!held().length) events.dispatchEvent(new Event("saved"));
}

// Say what stands between the page and the server, or with no error, that nothing does.
export function showTrouble(error) {
  byId("trouble").hidden = !error;
  if (!error) return;
  const needsLogin = error.status === 401 || error.status === 409;
  const cause = {
    401: "Your login has ended.",
    409: "Someone else is logged in now.",
    403: error.message,
    404: error.message,
  }[error.status] ?? "The server cannot be reached; still trying.";
  const kept = overflow.size
    ? "This browser's storage is full, so keep this page open."
    : "Your answers are kept in this browser.";
  byId("trouble").querySelector("span").textContent = `${cause} ${kept}`;
  byId("trouble").querySelector("a").hidden = !needsLogin;
}

function batchOf(waiting) {
  const batch = [];
  let answers = 0;
  for (const entry of waiting) {
    answers += entry.action.answers?.length ?? 0;
    if (batch.length === MAX_ACTIONS || (batch.length && answers > MAX_ANSWERS)) break;
    batch.push(entry);
  }
  return batch;
}

async function deliver(batch) {
  const body = { author, actions: batch.map((entry) => entry.action) };
  let refusals;
  try {
    ({ refusals } = await callAsAuthor("POST", `${projectApi(batch[0].project)}/actions`, body));
  } catch (error) {
    if (error.status !== 422) throw error;
    if (batch.length > 1) return deliver(batch.slice(0, 1));
    refusals = [error.message]; // it can never succeed, and would hold up the rest
  }
  for (const { key } of batch) overflow.delete(key) || localStorage.removeItem(key);
  for (const refusal of refusals.filter(Boolean)) {
    byId("refused").querySelector("span").textContent = `Not saved: ${refusal}`;
    byId("refused").hidden = false;
  }
}

async function send() {
  showCount();
  if (sending) return;
  sending = true;
  for (let waiting; (waiting = entries()).length; ) {
    let trouble = null;
    let delivered = false;
    // Project by project, so that losing one's place in one does not hold up the others.
    for (const name of new Set(waiting.map((entry) => entry.project))) {
      const batch = batchOf(waiting.filter((entry) => entry.project === name));
      await deliver(batch).then(() => (delivered = true), (error) => (trouble = error));
    }
    showTrouble(trouble);
    showCount();
    if (!delivered) await pause(RETRY_MS);
  }
  sending = false;
}

addEventListener("storage", ({ key, newValue }) => {
  if (!key?.startsWith(prefix)) return;
  const entry = JSON.parse(newValue);
  if (entry?.project === project) {
    events.dispatchEvent(new CustomEvent("action", { detail: { action: entry.action, elsewhere: true } }));
  }
  showCount();
});
addEventListener("beforeunload", (event) => overflow.size && event.preventDefault());
byId("refused").querySelector("button").addEventListener("click", () => (byId("refused").hidden = true));
setInterval(send, 5 * RETRY_MS); // the tab that was sending may have been closed
send();
