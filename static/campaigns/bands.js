// The campaign form's histogram and band counts, kept in step with the form.

const form = document.getElementById("draw");
const box = document.getElementById("bands");
let latest;

async function preview() {
  const fields = [...new FormData(form)].filter(([name]) => ["datasets", "question", "mid_from", "mid_to"].includes(name));
  const asked = (latest = fetch(`${form.getAttribute("data-preview")}?${new URLSearchParams(fields)}`));
  const response = await asked;
  const page = new DOMParser().parseFromString(response.ok ? await response.text() : "", "text/html");
  if (asked === latest) box.replaceChildren(...page.body.childNodes);
}

form.addEventListener("change", preview);
preview();
