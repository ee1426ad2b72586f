// Pictures, fetched in bundles and decoded before they are needed.

import { callAsAuthor, pause } from "../../web/api.js";
import { api } from "./page.js";

const AT_ONCE = 3;
const MAX_BUNDLE = 24;
const BUNDLE_BYTES = 700_000;
const KEPT = 400;
// Up to this side a picture is a cutout, whose pixels are shown as squares.
const CUTOUT_PX = 400;

const known = new Map();
const wanted = [];
let fetching = 0;
let stalled = false;
let mostThatFit = MAX_BUNDLE / 2;
let bundleSize = 4; // small at first, so that the first picture comes soon

// Whether the last request for pictures failed. The document hears "pictures" when that changes.
export const isStalled = () => stalled;

function setStalled(value) {
  if (stalled !== (stalled = value)) document.dispatchEvent(new Event("pictures"));
}

// Resolves to { image, deep } or { problem }. While the server is out of reach it keeps trying.
export function pictureOf(id) {
  if (!known.has(id)) {
    known.set(id, new Promise((resolve) => wanted.push({ id, resolve })));
    if (known.size > KEPT) known.delete(known.keys().next().value);
    queueMicrotask(fetchWanted);
  }
  return known.get(id);
}

async function fetchWanted() {
  if (fetching === AT_ONCE) return;
  fetching += 1;
  while (wanted.length) {
    const bundle = wanted.splice(0, bundleSize);
    bundleSize = Math.min(2 * bundleSize, mostThatFit);
    try {
      const { pictures } = await callAsAuthor("GET", `${api}/pictures?items=${bundle.map((each) => each.id)}`);
      const bytes = Math.max(...pictures.map((each) => each.url?.length ?? 1));
      mostThatFit = Math.min(Math.ceil(BUNDLE_BYTES / bytes), MAX_BUNDLE);
      bundleSize = Math.min(bundleSize, mostThatFit);
      for (const { id, resolve } of bundle) resolve(decoded(pictures.find((each) => each.item_id === id)));
      setStalled(false);
    } catch {
      setStalled(true);
      wanted.unshift(...bundle);
      bundleSize = 1;
      await pause(1000);
    }
  }
  fetching -= 1;
}

async function decoded({ url, problem, deep }) {
  if (problem) return { problem };
  const image = Object.assign(new Image(), { src: url, draggable: false });
  const loaded = await new Promise((resolve) => {
    image.onload = () => resolve(true);
    image.onerror = () => resolve(false);
  });
  if (!loaded) return { problem: "The browser cannot decode this picture." };
  image.decode().catch(() => {}); // only a head start: a hidden tab would never finish it
  if (!url.startsWith("data:image/svg")) {
    image.className = Math.max(image.naturalWidth, image.naturalHeight) <= CUTOUT_PX ? "raster pixels" : "raster";
  }
  return { image, deep };
}
