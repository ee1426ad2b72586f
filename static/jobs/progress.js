// Live progress for each active job on the page.

import { call, pause } from "../web/api.js";
import { reloadKeepingEdits } from "../web/forms.js";
import { untilStaying } from "../web/leaving.js";

async function follow(box) {
  for (;;) {
    await pause(500);
    const job = await call("GET", box.dataset.job).catch(() => null);
    if (!job) continue; // the server may be restarting
    box.querySelector("progress").value = job.progress;
    for (const part of box.querySelectorAll("[data-show]")) part.textContent = job[part.dataset.show];
    if (!job.active) return untilStaying().then(reloadKeepingEdits);
  }
}

document.querySelectorAll("[data-job]").forEach(follow);
