// The campaign form's histogram and band counts, kept in step with the form.

const form = document.getElementById("draw");
const box = document.getElementById("bands");
// The fields that decide what the bands hold, and whether the campaign is drawn from them.
const FIELDS = ["datasets", "find", "question", "strategy", "low", "mid", "high", "mid_from", "mid_to", "disagreement"];
let latest;

async function preview() {
  const fields = [...new FormData(form)].filter(([name]) => FIELDS.includes(name));
  const asked = (latest = fetch(`${form.getAttribute("data-preview")}?${new URLSearchParams(fields)}`));
  const response = await asked;
  const page = new DOMParser().parseFromString(response.ok ? await response.text() : "", "text/html");
  if (asked === latest) box.replaceChildren(...page.body.childNodes);
}

form.addEventListener("change", preview);
preview();
