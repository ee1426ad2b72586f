// What was typed into a page's forms outlasts a refusal, a question, a new login and a job's reload.
// It waits in this tab's storage until the page is next shown. Passwords and files are never kept.

const { author, formDone } = document.body.dataset;
const STORED = `skysieve:typed:${author}`;
const REPEAT_MS = 1000;
// A question or an error stands between a form and its answer, and must leave what was typed alone.
const isAside = Boolean(document.querySelector("[data-aside]"));
const forms = [...document.querySelectorAll("main form[method=post]")];

// Each field that can be kept, under a name that is the same when the page is shown again.
function* fields() {
  for (const form of forms) {
    for (const field of form.querySelectorAll("input[name], select[name], textarea[name]")) {
      if (["hidden", "password", "file"].includes(field.type)) continue;
      yield [JSON.stringify([nameOf(form), field.name, isTicked(field) ? field.value : ""]), field, form];
    }
  }
}

const nameOf = (form) => `${form.getAttribute("id")} ${form.getAttribute("action")}`;
const isTicked = (field) => field.type === "checkbox" || field.type === "radio";

function read(field) {
  if (field.options) return [...field.selectedOptions].map((option) => option.value);
  return isTicked(field) ? field.checked : field.value;
}

function write(field, value) {
  if (field.options) for (const option of field.options) option.selected = value.includes(option.value);
  else field[isTicked(field) ? "checked" : "value"] = value;
  field.closest("details")?.setAttribute("open", "");
  field.dispatchEvent(new Event("change", { bubbles: true }));
}

// Only edits are kept, so the other fields come back with what is stored by then.
const asShown = new Map([...fields()].map(([name, field]) => [name, JSON.stringify(read(field))]));

function keepEdits(sentForm) {
  const edits = [...fields()]
    .filter(([name, field]) => asShown.get(name) !== JSON.stringify(read(field)))
    .map(([name, field, form]) => ({
      name,
      value: read(field),
      wasSent: form === sentForm,
      hadFocus: !sentForm && field === document.activeElement,
    }));
  sessionStorage.setItem(STORED, JSON.stringify({ path: location.pathname, edits }));
}

function restoreEdits() {
  const kept = JSON.parse(sessionStorage.getItem(STORED));
  sessionStorage.removeItem(STORED);
  if (kept?.path !== location.pathname) return;
  const here = new Map(fields());
  for (const { name, value, wasSent, hadFocus } of kept.edits) {
    if (!here.has(name) || (wasSent && formDone)) continue;
    write(here.get(name), value);
    if (hadFocus) here.get(name).focus();
  }
}

// A file that was chosen cannot be put back, so such a page is left as it is.
export function reloadKeepingEdits() {
  if (forms.some((form) => [...form.elements].some((field) => field.files?.length))) return;
  keepEdits();
  location.reload();
}

if (!isAside) restoreEdits();

// The server answers a repeat as it did the first copy. But when the answer is quick, the second click of a
// double click lands on the next page, whose form is a new one, and only the browser can tell.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")) event.preventDefault();
});

let last = {};
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post" || event.defaultPrevented) return;
  if (last.form === form && event.timeStamp - last.at < REPEAT_MS) return event.preventDefault();
  last = { form, at: event.timeStamp };
  if (!isAside) keepEdits(form);
});
