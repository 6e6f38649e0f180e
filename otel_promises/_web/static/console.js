// The SQL console.

const sqlForm = document.getElementById("console");
if (sqlForm) {
  const MAX_URL_CHARS = 6000;
  const box = sqlForm.elements.q;
  const [result, restore, edited] = ["result", "restore", "edited"].map((id) => document.getElementById(id));
  const examples = [...document.querySelectorAll(".examples a")];
  const getQuery = (example) => new URL(example.href).searchParams.get("q");
  // The reader's own query, while an example stands in its place.
  const own = createTabValue("own-query", "");
  let latest = null;

  function showState() {
    restore.hidden = !own.get();
    edited.hidden = !latest || latest.text === box.value;
  }

  sqlForm.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (result.ariaBusy === "true" && latest.text === box.value) return;
    const asked = (latest = { text: box.value });
    const body = new URLSearchParams({ q: asked.text });
    history.replaceState({ wasRun: true }, "", String(body).length < MAX_URL_CHARS ? `/sql?${body}` : "/sql");
    result.ariaBusy = "true";
    showState();
    const page = await fetch("/sql", { method: "POST", body }).then(parsePage, () => null);
    if (asked !== latest) return;
    const fresh = page?.getElementById("result");
    result.ariaBusy = "false";
    result.replaceChildren(...(fresh?.childNodes ?? ["The server did not run the query. Reload the page to see why."]));
  });
  sqlForm.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) sqlForm.requestSubmit();
  });
  box.addEventListener("input", showState);
  for (const example of examples) {
    example.addEventListener("click", (event) => {
      event.preventDefault();
      if (box.value.trim() && !examples.map(getQuery).includes(box.value)) own.set(box.value);
      box.value = getQuery(example);
      sqlForm.requestSubmit();
    });
  }
  restore.addEventListener("click", () => {
    box.value = own.get();
    own.set("");
    showState();
    box.focus();
  });
  showState();
  // Back from a run that the result linked to. A link from elsewhere has no such state, and runs nothing.
  if (history.state?.wasRun && location.search) sqlForm.requestSubmit();
}
