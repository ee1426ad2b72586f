// Stretches. Each maps a picture's levels, in units of its noise about its sky, to greys from 0 to 1.

// ZTF's rendering, which the server gives every deep image: sources are dark.
const SKY = 204;
const GREY_PER_SIGMA = -20.4;

export const STRETCHES = {
  Stored: { curve: ({ sky, noise }) => (sigmas) => (sky + sigmas * noise) / 255 },
  Faint: { curve: () => (sigmas) => 0.55 + sigmas / 7 },
  Smooth: { blur: true, curve: () => (sigmas) => 0.65 + sigmas / 12 },
  Bright: {
    curve: ({ low, high }) => (sigmas) =>
      (Math.asinh(sigmas) - Math.asinh(low)) / (Math.asinh(high) - Math.asinh(low) || 1),
  },
};

// A plane is { levels, width, height }, with NaN for a blank pixel.
export function planeOfImage(image) {
  const [width, height] = [image.naturalWidth, image.naturalHeight];
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(image, 0, 0, width, height);
  const { data } = context.getImageData(0, 0, width, height);
  const levels = new Float32Array(width * height);
  for (let at = 0; at < levels.length; at++) levels[at] = (data[4 * at] + 2 * data[4 * at + 1] + data[4 * at + 2]) / 4;
  return { levels, width, height };
}

// A deep image's own pixels, which 8 bits would clip.
export async function fetchPlane(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(response.statusText);
  const levels = new Float32Array(await response.arrayBuffer()).map((sigmas) => SKY + GREY_PER_SIGMA * sigmas);
  return { levels, width: Number(response.headers.get("X-Width")), height: Number(response.headers.get("X-Height")) };
}

export function paint(canvas, plane, name, contrast) {
  const { width, height } = plane;
  const levels = STRETCHES[name].blur ? blurred(blurred(plane.levels, 1), width) : plane.levels;
  const measures = measure(levels);
  const curve = STRETCHES[name].curve(measures);
  const picture = new ImageData(width, height);
  const skyGrey = curve(0);
  for (let at = 0; at < levels.length; at++) {
    const grey = curve((levels[at] - measures.sky) / measures.noise || 0);
    picture.data[4 * at] = picture.data[4 * at + 1] = picture.data[4 * at + 2] =
      255 * (skyGrey + contrast * (grey - skyGrey));
    picture.data[4 * at + 3] = 255;
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(picture, 0, 0);
}

function measure(levels) {
  const step = 1 + 2 * Math.floor(levels.length / 8000);
  const sample = [];
  let [least, most] = [Infinity, -Infinity];
  levels.forEach((level, at) => {
    if (level < least) least = level;
    if (level > most) most = level;
    // A mask is flat, and would pass for sky with no noise.
    if (at % step === 0 && Math.abs(level - levels[at + 1]) > 0) sample.push(level);
  });
  const median = (values) => Float32Array.from(values).sort()[values.length >> 1];
  const sky = median(sample) ?? least;
  const noise = 1.4826 * median(sample.map((level) => Math.abs(level - sky))) || 1;
  return { sky, noise, low: (least - sky) / noise, high: (most - sky) / noise };
}

// A binomial kernel along one axis: a Gaussian of one pixel, about the size of a star.
function blurred(levels, stride) {
  return levels.map((level, at) => {
    const near = (steps) => levels[at + steps * stride] || level;
    return (6 * level + 4 * (near(-1) + near(1)) + near(-2) + near(2)) / 16;
  });
}
