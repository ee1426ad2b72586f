// Requests held in browser storage, and sent in order until the server has confirmed each.
// Every request must be harmless to repeat.

import { call, pause } from "./api.js";

const RETRY_MS = 1000;

export class Outbox {
  #prefix;
  #report;
  #sending = null;

  // `report(problem)` hears of every change. One storage key per request keeps two tabs from overwriting each other.
  constructor(userId, report) {
    this.#prefix = `skysieve:outbox:${userId}:`;
    this.#report = report;
  }

  get size() {
    return this.#keys().length;
  }

  add(method, url, body) {
    const order = Math.max(Date.now(), Number(this.#keys().at(-1)?.split(":")[3] ?? 0) + 1);
    localStorage.setItem(`${this.#prefix}${order}:${Math.random()}`, JSON.stringify([method, url, body]));
    this.flush();
  }

  // Resolves once nothing is held.
  flush() {
    this.#report();
    return (this.#sending ??= this.#send().finally(() => (this.#sending = null)));
  }

  #keys() {
    return Object.keys(localStorage).filter((key) => key.startsWith(this.#prefix)).sort();
  }

  async #send() {
    for (let key; (key = this.#keys()[0]); ) {
      try {
        await call(...JSON.parse(localStorage.getItem(key)));
        localStorage.removeItem(key);
        this.#report("");
      } catch (error) {
        if (error.status === 404 || error.status === 422) {
          localStorage.removeItem(key); // it can never succeed, and would hold up the rest
          this.#report(`One answer was refused: ${error.message}`);
          continue;
        }
        const advice = error.status < 500 ? "Reload the page to log in again." : "The server cannot be reached; still trying.";
        this.#report(`${advice} Your answers are kept in this browser.`);
        await pause(RETRY_MS);
      }
    }
  }
}
