// The list of runs and the empty page, which keep themselves current, and the filters.

const POLL_MILLISECONDS = 2000;

// The ticks last as long as the tab, so that runs of different pages and searches can be compared.
const ticks = createTabValue("ticks", []);

function showTicks() {
  const [button, untick] = ["compare", "untick"].map((id) => document.getElementById(id));
  const ticked = ticks.get();
  for (const box of document.querySelectorAll(".tick input")) box.checked = ticked.includes(box.value);
  if (button) button.disabled = ticked.length !== 2;
  if (untick) Object.assign(untick, { hidden: !ticked.length, textContent: `Untick ${ticked.length}` });
}

function isSelectingRows() {
  const [selection, rows] = [getSelection(), document.querySelector("table.runs")];
  return Boolean(rows && String(selection) && selection.containsNode(rows, true));
}

async function refreshList() {
  const shown = document.getElementById("live");
  const response = await fetch(location.href, { headers: { "If-None-Match": shown.dataset.tag }, cache: "no-store" });
  if (response.status === 304) return;
  if (response.status === 401) return location.reload();
  const page = await parsePage(response);
  const fresh = page.getElementById("live");
  if (!fresh) throw new Error(`status ${response.status}`);
  if (shown.matches(".waits") && !fresh.matches(".waits")) return location.reload();
  for (const link of fresh.querySelectorAll("a.open")) {
    link.closest("tr").classList.toggle("arrived", !document.getElementById(link.id));
  }
  const focused = shown.contains(document.activeElement) && document.activeElement.id;
  shown.replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  showTicks();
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

async function poll() {
  if (!document.hidden) {
    document.getElementById("paused").textContent = isSelectingRows()
      ? "Paused while text is selected."
      : await refreshList().then(() => "", () => "Not updating: the server does not answer.");
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

if (document.getElementById("live")) {
  setTimeout(poll, POLL_MILLISECONDS);
  document.addEventListener("change", ({ target }) => {
    if (!target.matches(".tick input")) return;
    ticks.set([...ticks.get().filter((id) => id !== target.value), ...(target.checked ? [target.value] : [])]);
    showTicks();
  });
  document.addEventListener("click", ({ target }) => {
    if (target.id !== "untick") return;
    ticks.set([]);
    showTicks();
  });
  document.addEventListener("submit", (event) => {
    if (event.target.id !== "live") return;
    event.preventDefault();
    location.assign(`/compare?${new URLSearchParams(ticks.get().map((id) => ["run", id]))}`);
  });
  // A browser puts back the boxes that it remembers after `pageshow`.
  addEventListener("pageshow", () => setTimeout(showTicks));
  showTicks();
  bindKeys({ j: () => moveFocus("a.open", 1, "tr"), k: () => moveFocus("a.open", -1, "tr") });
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
  bindKeys({ "/": () => filters.elements.q.select() });
}
