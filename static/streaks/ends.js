// Keeps the marks of a streak's fitted ends on top of its picture, which the viewer redraws as it is stretched.

const [stage, ends, wanted] = ["stage", "ends", "show-ends"].map((id) => document.getElementById(id));

function place() {
  const frame = stage.querySelector(".frame");
  if (frame && frame.lastChild !== ends) frame.append(ends);
  ends.setAttribute("display", frame && wanted.checked ? "inline" : "none");
}

new MutationObserver(place).observe(stage, { childList: true, subtree: true });
wanted.addEventListener("change", place);
place();
