// A campaign's items, as the server lends them to this scanner.

import { call, callAsAuthor } from "../../web/api.js";
import * as outbox from "../outbox.js";
import { api, byId, thousands } from "./page.js";

const RENEW_MS = 45_000;
// After this long with no key or touch, the leases are left to expire, and others get the items.
const IDLE_MS = 120_000;

export const campaign = byId("workbench").dataset.campaign;
const url = `${api}/campaigns/${campaign}/leases`;
let status = null;
let given = 0;
let askedAt = 0;
let activeAt = Date.now();

export const itemsOf = (action) =>
  action.answers?.map((answer) => answer.item) ?? (action.do === "skip" ? [action.item] : []);

// The items held, less those answered here that the server may not yet have heard of. It throws on failure.
export async function lease(count, order = "queue") {
  const answered = new Map();
  const note = (action) => itemsOf(action).forEach((id) => answered.set(id, action.do));
  const listener = (event) => note(event.detail.action);
  outbox.held().forEach(note);
  outbox.events.addEventListener("action", listener);
  askedAt = Date.now();
  try {
    status = await callAsAuthor("POST", url, { count: Math.min(count + answered.size, 300), order });
  } catch (error) {
    outbox.showTrouble(error);
    throw error;
  } finally {
    outbox.events.removeEventListener("action", listener);
  }
  if (!outbox.held().length) outbox.showTrouble(null);
  const unheard = status.items.filter((item) => answered.get(item.item_id) === "label").length;
  given = status.votes_asked - status.votes_wanted;
  advance(unheard);
  const items = status.items.filter((item) => !answered.has(item.item_id));
  return { items, exhausted: !status.items.length && !outbox.held().length, wanted: status.votes_wanted };
}

// Move the progress bar ahead of the server's count.
export function advance(votes) {
  if (!status) return;
  given += votes;
  const shown = Math.min(Math.max(given, 0), status.votes_asked);
  byId("count").textContent = `${thousands(shown)} of ${thousands(status.votes_asked)} ${byId("count").dataset.unit}`;
  byId("progress").value = shown / status.votes_asked;
}

// Say why there is nothing to label, or put that away.
export function showFinished(finished) {
  byId("finished").hidden = !finished;
  if (!finished) return;
  const { closed, votes_wanted: wanted, skipped, held_by_others: held } = status;
  const reasons = [
    held && `Others are holding ${thousands(held)}. Any that they leave will appear here within minutes.`,
    skipped && `You skipped ${thousands(skipped)}.`,
  ];
  byId("why").textContent = closed
    ? "This campaign is closed."
    : !wanted
      ? "This campaign is complete."
      : reasons.filter(Boolean).join(" ") || "You have labelled every item. The rest of the votes must come from others.";
  byId("revisit").hidden = !skipped;
}

// Call `renew` while the scanner is at work, when they come back, and often while they have nothing to do.
export function keepLeases(renew, isEmpty) {
  const wake = () => {
    activeAt = Date.now();
    if (activeAt - askedAt > RENEW_MS) renew();
  };
  for (const type of ["keydown", "pointerdown", "pointermove"]) addEventListener(type, wake);
  document.addEventListener("visibilitychange", () => document.hidden || renew());
  // An undo that crosses a renewal leaves the count out by one until the next.
  outbox.events.addEventListener("action", ({ detail }) =>
    outbox.events.addEventListener("saved", detail.action.do === "undo" ? renew : renewIfEmpty, { once: true }));
  function renewIfEmpty() {
    if (isEmpty()) renew();
  }
  setInterval(() => {
    const due = Date.now() - askedAt > (isEmpty() && (!status || status.votes_wanted) ? 1500 : RENEW_MS);
    if (due && !document.hidden && (isEmpty() || Date.now() - activeAt < IDLE_MS)) renew();
  }, 500);
  addEventListener("pagehide", () => {
    if (!status?.until || outbox.held().length) return;
    call("POST", `${url}/release`, { until: status.until }, { keepalive: true }).catch(() => {});
  });
  byId("revisit").addEventListener("click", () => outbox.add({ do: "unskip_all", campaign }));
}
