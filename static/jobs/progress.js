// Live progress for each active job on the page.

import { call, pause } from "../web/api.js";

async function follow(box) {
  for (;;) {
    await pause(500);
    const job = await call("GET", box.dataset.job).catch(() => null);
    if (!job) continue; // the server may be restarting
    if (!job.active) return location.reload();
    box.querySelector("progress").value = job.progress;
    for (const part of box.querySelectorAll("[data-show]")) part.textContent = job[part.dataset.show];
  }
}

document.querySelectorAll("[data-job]").forEach(follow);
