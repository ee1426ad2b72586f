// A reload cancels a link or a form whose answer has not yet come, so it gives way to them.

import { pause } from "./api.js";

// A page that is still here after this long has begun a download, and is not leaving.
const LEAVING_MS = 5000;

let leftAt = -Infinity;
addEventListener("beforeunload", () => (leftAt = performance.now()));

export async function untilStaying() {
  while (performance.now() - leftAt < LEAVING_MS) await pause(250);
}
