// The large picture, with zoom, invert and stretch.

import { api, byId, control, element, on, recall, remember } from "./page.js";
import { STRETCHES, fetchPlane, paint, planeOfImage } from "./stretch.js";

const ZOOMS = [1, 2, 4];
const stage = byId("stage");
const frame = element("div", { className: "frame" });
const canvas = element("canvas", { className: "raster pixels" });
const view = { invert: false, stretch: "Stored", ...recall("view"), zoom: 1, contrast: 1 };
let shown = null; // { id, picture }
let side = stage.clientWidth;

export function showText(text) {
  shown = null;
  stage.replaceChildren(element("p", { className: "text-body-secondary text-center p-3 m-0" }, text));
}

// The picture is one that `pictureOf` gave.
export function showPicture(id, name, picture) {
  if (picture.problem) return showText(picture.problem);
  if (shown?.picture === picture) return;
  shown = { id, picture };
  Object.assign(picture.image, { id: "cutout", alt: name }).dataset.name = name;
  frame.replaceChildren(picture.image);
  const isDrawing = !picture.image.classList.contains("raster");
  for (const each of [control("invert"), control("stretch"), byId("contrast")]) if (each) each.disabled = isDrawing;
  if (frame.parentNode !== stage) stage.replaceChildren(frame);
  fit();
  stretch();
}

// A whole number of screen pixels for each of the cutout's, unless that would waste much of the stage.
function fit() {
  if (!shown) return;
  const { naturalWidth: width, naturalHeight: height, classList } = shown.picture.image;
  const most = (side * devicePixelRatio) / Math.max(width, height);
  const whole = classList.contains("pixels") && Math.floor(most) >= 0.85 * most;
  const scale = (whole ? Math.floor(most) : most) / devicePixelRatio;
  Object.assign(frame.style, { width: `${width * scale}px`, height: `${height * scale}px` });
}

function stretch() {
  canvas.remove();
  if (!shown?.picture.image.classList.contains("raster")) return;
  if (view.stretch === "Stored" && view.contrast === 1) return;
  const { id, picture } = shown;
  if (picture.deep && !picture.asked) {
    picture.asked = true;
    const arrived = (plane) => (picture.plane = plane) && shown?.picture === picture && stretch();
    fetchPlane(`${api}/items/${id}/pixels`).then(arrived, () => (picture.asked = false));
  }
  paint(canvas, (picture.plane ??= planeOfImage(picture.image)), view.stretch, view.contrast);
  frame.append(canvas);
}

function change(changes) {
  Object.assign(view, changes);
  remember("view", { invert: view.invert, stretch: view.stretch });
  document.body.classList.toggle("inverted", view.invert);
  frame.style.scale = view.zoom;
  stage.classList.toggle("zoomed", view.zoom > 1);
  control("invert").ariaPressed = view.invert;
  control("zoom").ariaPressed = view.zoom > 1;
  control("zoom").querySelector("span").textContent = view.zoom > 1 ? `Zoom ${view.zoom}×` : "Zoom";
  control("stretch").ariaPressed = view.stretch !== "Stored";
  control("stretch").querySelector("span").textContent = view.stretch === "Stored" ? "Stretch" : view.stretch;
  stretch();
}

const after = (list, current) => list[(list.indexOf(current) + 1) % list.length];
on("zoom", () => change({ zoom: after(ZOOMS, view.zoom) }));
on("invert", () => change({ invert: !view.invert }));
on("stretch", () => change({ stretch: after(Object.keys(STRETCHES), view.stretch) }));
byId("contrast")?.addEventListener("input", (event) => change({ contrast: 2 ** Number(event.target.value) }));
byId("contrast")?.addEventListener("pointerup", (event) => event.target.blur());

// While zoomed, the view follows the pointer.
stage.addEventListener("pointermove", (event) => {
  const box = stage.getBoundingClientRect();
  const share = (at, start) => `${Math.min(Math.max((100 * (at - start)) / box.width, 0), 100)}%`;
  frame.style.transformOrigin = `${share(event.clientX, box.left)} ${share(event.clientY, box.top)}`;
});
stage.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && (frame.style.transformOrigin = ""));
new ResizeObserver(() => {
  side = stage.clientWidth;
  fit();
}).observe(stage);
change({});
