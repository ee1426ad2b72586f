// A night's objects on the Candidates page. An answer goes to a whole track, and a scanner can split and join them.

import { call } from "../web/api.js";
import { newKey } from "../review/outbox.js";
import * as grid from "../review/workbench/grid.js";
import { api, byId, control, element, on, root, utc } from "../review/workbench/page.js";

const { tracks, projects } = byId("groups").dataset;
const sections = new Map();
const notes = element("p", { className: "night-notes", role: "status" });
let dataset;

export const source = `${api}/tonight/objects`;

// The elements that go before the exposures.
export function nodesFor(tonight) {
  dataset = tonight.dataset;
  control("report").href = `${tracks}?${new URLSearchParams({ dataset })}`;
  notes.textContent = [...tonight.notes, ...(tonight.updating ? ["Linking…"] : [])].join(" ");
  notes.hidden = !notes.textContent;
  const shown = new Map(tonight.objects.map((object) => [object.name ?? object.tiles[0].item_id, object]));
  for (const key of sections.keys()) if (!shown.has(key)) sections.delete(key);
  return [notes, ...[...shown].map(([key, object]) => sectionFor(key, object))];
}

function sectionFor(key, object) {
  if (!sections.has(key)) {
    const [members, offers] = ["tiles", "tiles offers"].map((className) => element("div", { className }));
    members.dataset.together = "";
    const strip = element("div", { className: "strip" }, svg("svg", {}), members, offers);
    sections.set(key, element("section", { className: "exposure object", role: "group" }, element("header"), strip));
  }
  const section = sections.get(key);
  const [path, members, offers] = section.lastChild.children;
  Object.assign(section.dataset, { track: object.name ?? "", state: object.state });
  section.ariaLabel = `${object.name ?? "A lone streak"}: ${object.state}`;
  section.firstChild.replaceChildren(...headingOf(object));
  path.replaceWith(pathOf(object));
  grid.arrange(members, object.tiles.map(grid.nodeFor));
  grid.arrange(offers, object.offers.map(grid.nodeFor));
  return section;
}

function headingOf(object) {
  const badge = element("span", { className: "badge track-state" }, object.state);
  badge.dataset.state = object.state;
  const page = `${tracks}/${encodeURIComponent(dataset)}/${object.name}`;
  const name = object.name && element("a", { href: page, title: "Where to point" }, object.name);
  const { card } = object;
  const href = card && JSON.parse(projects).includes(card.project) && `${root}/projects/${encodeURIComponent(card.project)}/items/${card.item_id}`;
  const title = object.title && (href ? element("a", { href, title: "Its orbit" }, object.title) : element("strong", {}, object.title));
  const arc = object.arc_hours < 1 ? `${Math.ceil(60 * object.arc_hours)} min` : `${object.arc_hours.toFixed(1)} h`;
  const facts = object.name && `${object.streaks} streaks in ${arc} · ${object.rate_deg_per_day.toFixed(1)}°/day at ${object.angle_deg.toFixed(1)}°`;
  return [badge, name, title, facts && element("span", { title: `From ${utc(object.first_seen)}` }, facts)].filter(Boolean);
}

function svg(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// North is up and east is left, as on the sky. The first streak is a ring.
function pathOf({ path }) {
  if (path.length < 2) return svg("svg", { class: "d-none" });
  const scale = 24 / Math.max(...path.flat().map(Math.abs), 1);
  const points = path.map((point) => point.map((arcsec) => (-scale * arcsec).toFixed(1)));
  const degrees = Math.hypot(path[0][0] - path.at(-1)[0], path[0][1] - path.at(-1)[1]) / 3600;
  const dots = points.map(([cx, cy], place) => svg("circle", place ? { cx, cy, r: 1.6 } : { cx, cy, r: 2.6, class: "start" }));
  const text = (x, y, words) => svg("text", { x, y, "text-anchor": "middle" }, words);
  return svg(
    "svg",
    { class: "path", viewBox: "-36 -50 68 100", role: "img", "aria-label": "Its path on the sky" },
    svg("polyline", { points: points.join(" ") }),
    ...dots.reverse(),
    text(0, -36, "N"),
    text(-32, 3, "E"),
    text(0, 42, degrees < 0.1 ? `${(60 * degrees).toFixed(1)}′` : `${degrees.toFixed(2)}°`),
  );
}

async function regroup(action, done) {
  const chosen = grid.marked().length ? grid.marked() : [grid.aimedAt()].filter(Boolean);
  if (!chosen.length) return;
  const [key, url] = [newKey(), `${api}/datasets/${encodeURIComponent(dataset)}/regroupings`];
  const send = (body) => call("POST", url, { key, ...body }).then(() => true, refuse);
  if (!(await send({ do: action, items: chosen.map((tile) => tile.item_id) }))) return;
  byId("refused").hidden = true;
  grid.clearMarks();
  grid.did(done, () => send({ do: "undo" }));
}

function refuse(error) {
  byId("refused").querySelector("span").textContent = error.message;
  byId("refused").hidden = false;
}

on("split", () => regroup("split", "The track is split"));
on("join", () => regroup("join", "They are one track"));
