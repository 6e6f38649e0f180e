// The pages of many runs: a list that keeps itself current, filters, and the console.

const POLL_MILLISECONDS = 2000;

// The server has escaped all that is in the page, and a parsed document runs no script.
async function parsed(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function ticked() {
  return [...document.querySelectorAll(".tick input:checked")];
}

function allowComparing() {
  const button = document.getElementById("compare");
  if (button) button.disabled = ticked().length !== 2;
}

async function refreshList() {
  const shown = document.getElementById("live");
  const response = await fetch(location.href, { headers: { "If-None-Match": shown.dataset.tag }, cache: "no-store" });
  if (response.status === 304) return;
  if (response.status === 401) return location.reload();
  const page = await parsed(response);
  const fresh = page.getElementById("live");
  if (!fresh) throw new Error(`status ${response.status}`);
  if (shown.matches(".waits") && !fresh.matches(".waits")) return location.reload();
  if (ticked().length) return;
  for (const link of fresh.querySelectorAll("a.open")) {
    link.closest("tr").classList.toggle("arrived", !document.getElementById(link.id));
  }
  const focused = shown.contains(document.activeElement) && document.activeElement.id;
  shown.replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  allowComparing();
  addNewChoices(page);
}

function addNewChoices(page) {
  for (const fresh of page.querySelectorAll(".filters select")) {
    const shown = filters?.elements[fresh.name];
    if (!shown) filters?.querySelector("button").before(fresh);
    else if (shown !== document.activeElement) {
      const known = new Set([...shown.options].map((option) => option.value));
      shown.append(...[...fresh.options].filter((option) => !known.has(option.value)));
    }
  }
}

// Rows hold still while the reader is ticking some, or selecting their text.
async function poll() {
  if (!document.hidden && !ticked().length && !String(getSelection())) {
    const failed = await refreshList().then(() => false, () => true);
    document.getElementById("offline")?.toggleAttribute("hidden", !failed);
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

if (document.getElementById("live")) {
  setTimeout(poll, POLL_MILLISECONDS);
  document.addEventListener("change", allowComparing);
  addEventListener("pageshow", allowComparing);
  allowComparing();
  onKeys({ j: () => moveFocus("a.open", 1, "tr"), k: () => moveFocus("a.open", -1, "tr") });
}

const filters = document.querySelector("form[role=search]");
if (filters) {
  // Arrow keys change a closed menu at each press, so from the keyboard the filters wait for Apply.
  let byPointer = false;
  filters.addEventListener("pointerdown", () => (byPointer = true));
  filters.addEventListener("keydown", () => (byPointer = false));
  filters.addEventListener("change", (event) => byPointer && event.target.matches("select") && filters.requestSubmit());
  filters.addEventListener("formdata", ({ formData }) => {
    const given = [...formData];
    for (const [name] of given) formData.delete(name);
    for (const [name, value] of given) if (value) formData.append(name, value);
  });
  addEventListener("pageshow", ({ persisted }) => persisted && filters.reset());
  onKeys({ "/": () => filters.elements.q.select() });
}

const sqlForm = document.getElementById("console");
if (sqlForm) {
  const MOST_URL_CHARS = 6000;
  const result = document.getElementById("result");
  sqlForm.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (result.ariaBusy === "true") return;
    const body = new URLSearchParams(new FormData(sqlForm));
    history.replaceState({ wasRun: true }, "", String(body).length < MOST_URL_CHARS ? `/sql?${body}` : "/sql");
    result.ariaBusy = "true";
    const page = await fetch("/sql", { method: "POST", body }).then(parsed, () => null);
    const fresh = page?.getElementById("result");
    result.ariaBusy = "false";
    result.replaceChildren(...(fresh?.childNodes ?? ["The server did not run the query. Reload the page to see why."]));
  });
  sqlForm.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) sqlForm.requestSubmit();
  });
  for (const example of document.querySelectorAll(".examples a")) {
    example.addEventListener("click", (event) => {
      event.preventDefault();
      sqlForm.elements.q.value = new URL(example.href).searchParams.get("q");
      sqlForm.requestSubmit();
    });
  }
  // Back from a run that the result linked to. A link from elsewhere has no such state, and runs nothing.
  if (history.state?.wasRun && location.search) sqlForm.requestSubmit();
}

// In a narrow window the chart scrolls, and the latest bars matter most.
document.querySelector(".chart")?.parentElement.scrollTo({ left: 1e6 });

const turn = document.querySelector(".turns [aria-current]");
turn?.closest("ol").scrollTo({ left: turn.offsetLeft - (turn.closest("ol").clientWidth - turn.offsetWidth) / 2 });

// A link to a step or a claim has a fragment, which the server never sees.
const signIn = document.getElementById("sign-in");
if (signIn && !signIn.elements.onward.value.includes("#")) signIn.elements.onward.value += location.hash;
