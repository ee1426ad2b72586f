// A night's candidates as they arrive, by exposure. Keys act on an item, wherever new ones have moved it.

import { callAsAuthor, pause } from "../../web/api.js";
import * as outbox from "../outbox.js";
import * as grid from "./grid.js";
import { api, byId, element, on, thousands, utc } from "./page.js";

const POLL_MS = 700;
const PAGE = 150;
const asked = new URLSearchParams(location.search);
const sections = new Map();
// A kind may show some candidates in groups of its own, with a module that exports `source` and `nodesFor`.
const groups = byId("groups") && (await import(byId("groups").dataset.module));
let dataset = asked.get("dataset");
let newest;
let stamp = "";
let limit = PAGE;
let actions = 0;

function markExposure(exposure, bad) {
  const set = (value) => outbox.add({ do: "exposure", item: exposure.item_id, bad: value });
  const from = grid.atCursor();
  set(bad);
  if (bad) sections.get(exposure.exposure)?.remove();
  grid.settle();
  grid.did(`Exposure ${exposure.exposure} ${bad ? "is marked bad, and trains nothing" : "is restored"}`, () => {
    set(!bad);
    grid.returnTo(from);
  });
  stamp = "";
}

// The first click of a double one moves another exposure into place, which the second must leave alone.
const once = (handler) => (event) => event.detail < 2 && handler();

function button(text, title, handler) {
  const made = element("button", { type: "button", className: "btn btn-sm btn-outline-secondary", title }, text);
  made.addEventListener("click", once(handler));
  return made;
}

function sectionFor(exposure) {
  const name = exposure.exposure ?? `item ${exposure.item_id}`;
  if (!sections.has(name)) {
    const section = element("section", { className: "exposure", role: "group", ariaLabel: name });
    const bad = button("Bad", "Mark the whole exposure as bad", () => markExposure(section.exposure, true));
    bad.ariaLabel = `Mark exposure ${name} as bad`;
    const header = element("header", { hidden: !exposure.exposure }, element("a"), bad);
    section.append(header, element("div", { className: "tiles" }));
    section.dataset.exposure = name;
    sections.set(name, section);
  }
  const section = Object.assign(sections.get(name), { exposure });
  const shown = exposure.tiles.length;
  const count = exposure.count > shown ? ` · ${shown} of ${thousands(exposure.count)}` : "";
  Object.assign(section.querySelector("a"), {
    textContent: (exposure.observed_at ? utc(exposure.observed_at).slice(5, 19) : name) + count,
    title: `Browse exposure ${name}${exposure.observed_at ? `, ${utc(exposure.observed_at)}` : ""}`,
    href: `${byId("workbench").dataset.browse}?${new URLSearchParams({ dataset, exposure: name })}`,
  });
  grid.arrange(section.lastChild, exposure.tiles.map(grid.nodeFor));
  return section;
}

function show(tonight) {
  const { night } = tonight;
  const more = night.more ? [button("Show more", "", () => ([limit, stamp] = [Math.min(limit + PAGE, 2000), ""]))] : [];
  grid.arrange(grid.box, [...(groups?.nodesFor(tonight) ?? []), ...night.exposures.map(sectionFor), ...more]);
  grid.settle();
  byId("found").textContent = `${thousands(night.plausible)}${night.capped ? "+" : ""} plausible, ${thousands(night.unanswered)} unanswered`;
  byId("blind").hidden = !night.blind;
  byId("blind").querySelector("span").textContent = thousands(night.blind);
  byId("finished").hidden = grid.onPage().length > 0;
  byId("why").textContent = night.plausible
    ? "Every candidate has an answer. New ones appear here as they are scored."
    : night.blind
      ? "Nothing that you may see is plausible so far. Items in a campaign stay hidden here until you answer them."
      : "Nothing is plausible so far. Candidates appear here as they are scored.";
  byId("bad").hidden = !night.bad_exposures.length;
  byId("bad").querySelector("summary span").textContent = night.bad_exposures.length;
  byId("bad").querySelector("ul").replaceChildren(...night.bad_exposures.map((exposure) => element(
    "li",
    {},
    `${exposure.exposure} · ${thousands(exposure.count)} hidden`,
    button("Restore", "", () => markExposure(exposure, false)),
  )));
}

async function poll() {
  const before = actions + outbox.held().length;
  const query = new URLSearchParams({ limit, stamp, unanswered: asked.get("show") === "unanswered" });
  if (dataset) query.set("dataset", dataset);
  const tonight = await callAsAuthor("GET", `${groups?.source ?? `${api}/tonight`}?${query}`);
  // An answer from before the server heard of an action would take that action off the screen.
  if (before !== actions || outbox.held().length) return;
  outbox.showTrouble(null);
  // Unless a dataset was asked for, the page moves on to each new one.
  const movesOn = !asked.get("dataset") && newest && tonight.newest !== newest;
  [dataset, newest] = [movesOn ? tonight.newest : tonight.dataset, tonight.newest];
  if (!dataset || movesOn) return;
  stamp = tonight.stamp;
  byId("night").textContent = `${dataset}: ${thousands(tonight.size)} item${tonight.size === 1 ? "" : "s"}`;
  byId("keepers").href = `${api}/datasets/${encodeURIComponent(dataset)}/keepers.csv`;
  byId("keepers").hidden = false;
  if (tonight.night) show(tonight);
}

on("exposure", once(() => {
  const exposure = grid.aimedAt()?.node.closest("section")?.exposure;
  if (exposure?.exposure) markExposure(exposure, true);
}));
outbox.events.addEventListener("action", () => (actions += 1));
byId("filter").addEventListener("change", (event) => event.target.form.requestSubmit());
grid.settle();
for (;;) {
  if (!document.hidden) await poll().catch(outbox.showTrouble);
  await pause(POLL_MS);
}
