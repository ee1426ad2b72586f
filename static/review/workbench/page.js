// What the workbench's modules share: the page's project, and small helpers.

import { projectApi } from "../../web/api.js";

export const { author, project, root } = document.body.dataset;
export const api = projectApi(project);
export const itemPage = (id) => `${root}/projects/${encodeURIComponent(project)}/items/${id}`;

export const byId = (id) => document.getElementById(id);
export const control = (action) => document.querySelector(`[data-action="${action}"]`);
export const on = (action, handler) => control(action)?.addEventListener("click", handler);
export const thousands = (count) => count.toLocaleString("en");
export const utc = (time) => `${time.slice(0, 19).replace("T", " ")} UTC`;
// Rounded down, so that nothing under the threshold reads as 0.500.
export const scoreText = (score) => (Math.floor(score * 1000) / 1000).toFixed(3);

// Children that are strings stay text.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Settings of this user and project, kept in the browser.
const settingKey = (name) => `skysieve:${name}:${author}:${project}`;
export const recall = (name, store = localStorage) => JSON.parse(store.getItem(settingKey(name)));

export function remember(name, value, store = localStorage) {
  try {
    store.setItem(settingKey(name), JSON.stringify(value));
  } catch {
    // With storage full, the setting lasts as long as the page.
  }
}

byId("saving").hidden = false;
