// The answer buttons. Choices that exclude each other answer at once; others are ticked, then confirmed.

import { keyName } from "./keys.js";
import { byId, control, element } from "./page.js";

const ticking = Boolean(control("confirm"));
const choices = [...byId("pad").querySelectorAll("[data-action][data-words]")].map((button, place) => ({
  button,
  place,
  title: button.dataset.title,
  ...Object.fromEntries(["words", "questions", "unticked"].map((name) => [name, JSON.parse(button.dataset[name])])),
}));

const isTicked = (choice) => choice.button.ariaPressed === "true";
const choicesIn = (words) => choices.filter((choice) => choice.words.every((word) => words.includes(word)));
const saysNone = (words) => choices.every((choice) => words.includes(choice.unticked[0]));

export function titleOf(words) {
  return choicesIn(words).map((choice) => choice.title).join(", ") || (saysNone(words) ? "None" : words.join(" · "));
}

// A small mark for some words: the key that gives them, so that colour is not the only signal.
export function chipOf(words) {
  const found = choicesIn(words);
  const text = found.map((choice) => keyName(choice.button) || choice.title).join(" ") || titleOf(words);
  const hue = found.length === 1 ? `hue-${found[0].place % 6}` : "";
  return element("span", { className: `chip ${hue}`, title: titleOf(words) }, text);
}

export function showTicks(words) {
  if (!ticking) return;
  for (const choice of choices) choice.button.ariaPressed = choicesIn(words).includes(choice);
}

function tick(choice) {
  const now = !isTicked(choice);
  for (const other of choices) {
    if (other.questions.some((question) => choice.questions.includes(question))) other.button.ariaPressed = false;
  }
  choice.button.ariaPressed = now;
}

// `answer(words, theRest)` returns whether the answer was taken.
export function onAnswer(answer) {
  byId("pad").addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    const theRest = "shifted" in button.dataset;
    const action = button.dataset.shifted ?? button.dataset.action;
    const choice = choices.find((each) => each.button.dataset.action === action);
    if (button.dataset.word) answer([button.dataset.word], false);
    else if (choice && ticking) tick(choice);
    else if (choice) answer(choice.words, theRest);
    else if (action === "confirm") {
      const words = [...new Set(choices.flatMap((each) => (isTicked(each) ? each.words : each.unticked)))];
      const ticks = choices.filter(isTicked).flatMap((each) => each.words);
      showTicks([]);
      if (!words.length || !answer(words, theRest)) showTicks(ticks);
    }
  });
}

const reasons = [...document.querySelectorAll("[data-reason]")];

// Offers the reasons that go with an answer, and presses the one that it has.
export function showReasons(answer) {
  const places = choicesIn(answer?.words ?? []).map((choice) => String(choice.place));
  for (const button of reasons) {
    button.disabled = !places.includes(button.dataset.choice);
    button.ariaPressed = !button.disabled && button.dataset.reason === answer.reason;
  }
}

export function onReason(give) {
  for (const button of reasons) button.addEventListener("click", () => give(button.dataset.reason));
}
