// One run: a chosen claim lights its path, in the answer, the graph and the steps.

if (document.querySelector(".run")) {
  const MOST_STOPS = 60;
  const MOST_STEPS_OPENED = 12;
  const trail = document.getElementById("trail");
  const opening = trail?.dataset.opening || null;
  const stopList = document.getElementById("stops")?.content.children ?? [];
  const stops = new Map([...stopList].map((stop) => [stop.dataset.node, stop]));
  let chosen = null;
  let wasAskedFor = false;
  let openedForPath = [];

  const words = (text) => text.split(" ").filter(Boolean);
  const stepOf = (id) => document.getElementById(`step-${stops.get(id).dataset.step}`);

  // The latest step first, and within a step the nearest to the start.
  function pathFrom(start) {
    const reached = new Set([start]);
    for (const id of reached) words(stops.get(id).dataset.restsOn).forEach((earlier) => reached.add(earlier));
    const nearness = new Map([...reached].map((id, place) => [id, place]));
    const step = (id) => Number(stops.get(id).dataset.step);
    return [...reached].sort((a, b) => step(b) - step(a) || nearness.get(a) - nearness.get(b));
  }

  function choose(id, { askedFor }) {
    chosen = id;
    wasAskedFor = askedFor;
    const path = id ? pathFrom(id) : [];
    const onPath = new Set(path);
    for (const element of document.querySelectorAll("[data-nodes]")) {
      const ids = words(element.dataset.nodes);
      element.classList.toggle("lit", ids.some((one) => onPath.has(one)));
      element.classList.toggle("chosen", ids.includes(id));
    }
    const steps = new Set(path.map(stepOf));
    for (const step of document.querySelectorAll(".step")) step.classList.toggle("lit", steps.has(step));
    if (askedFor) openOnly([...steps].slice(-MOST_STEPS_OPENED));
    if (!askedFor) document.querySelectorAll(".said").forEach(scrollToLit);
    showStops(path);
    trail?.classList.toggle("open", Boolean(id));
    trail?.classList.toggle("asked-for", Boolean(id) && askedFor);
  }

  function showStops(path) {
    const note = (className, textContent) => Object.assign(document.createElement("li"), { className, textContent });
    const all = path.map((id) => stops.get(id).cloneNode(true));
    // The way to the fault reads as one chain when the sound inputs do not come in between.
    const wrong = all.filter((stop) => stop.matches(".contaminated, .unsupported, .misread, .doubtful, .suspect, .undelivered"));
    const sound = all.filter((stop) => !wrong.includes(stop));
    const isMixed = wrong[0] === all[0] && sound.length;
    const items = isMixed ? [...wrong, note("divider label", "Its other inputs"), ...sound] : all;
    if (items.length > MOST_STOPS) {
      const count = items.length - MOST_STOPS;
      items.splice(MOST_STOPS / 2, count, note("source muted", `${count} more stops, lit in the steps`));
    }
    document.getElementById("path")?.replaceChildren(...items);
  }

  // What the reader clicked has to stay under the pointer while the steps above it open and close.
  function openOnly(steps) {
    const anchor = document.activeElement;
    const before = anchor.getBoundingClientRect().top;
    const stays = (step) => steps.includes(step) || step.contains(anchor);
    for (const step of openedForPath) step.open = stays(step);
    openedForPath = [...openedForPath.filter(stays), ...steps.filter((step) => !step.open)];
    for (const step of steps) open(step);
    scrollBy(0, anchor.getBoundingClientRect().top - before);
  }

  function open(step) {
    step.open = true;
    step.querySelectorAll(".body > div").forEach(scrollToLit);
  }

  function scrollToLit(text) {
    const lit = text.querySelector(".chosen") ?? text.querySelector(".lit");
    if (!lit) return;
    const top = lit.getBoundingClientRect().top - text.getBoundingClientRect().top;
    if (top < 0 || top > text.clientHeight * 0.8) text.scrollTop += top - text.clientHeight / 3;
  }

  function reveal(id) {
    const element = document.querySelector(`a.claim[data-nodes~="${id}"]`) ?? stepOf(id).firstElementChild;
    const step = element.closest(".step");
    if (step) open(step);
    else scrollToLit(element.closest(".said") ?? element);
    element.focus({ preventScroll: true });
    const { top, bottom } = element.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight / 2) element.scrollIntoView({ block: step ? "center" : "nearest" });
  }

  function go(name, { revealing }) {
    const step = /^step-\d+$/.test(name) && document.getElementById(name);
    if (step) {
      open(step);
      step.firstElementChild.focus({ preventScroll: true });
      step.scrollIntoView();
    } else if (stops.has(name)) {
      choose(name, { askedFor: true });
      if (revealing) reveal(name);
    }
  }

  function moveClaim(by) {
    const ids = [...stops.keys()].filter((id) => id.startsWith("c"));
    const firstSaid = by > 0 && !wasAskedFor && document.querySelector(".said a.claim")?.hash.slice(1);
    const next = firstSaid || (ids[ids.indexOf(chosen) + by] ?? ids.at(by > 0 ? 0 : -1));
    if (!next) return;
    history.replaceState(null, "", `#${next}`);
    go(next, { revealing: true });
  }

  function clear() {
    history.replaceState(null, "", location.href.split("#")[0]);
    choose(null, { askedFor: true });
  }

  document.addEventListener("click", (event) => {
    const target = event.target.closest(".run a")?.getAttribute("href");
    if (!target?.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (location.hash !== target) history.pushState(null, "", target);
    go(target.slice(1), { revealing: false });
  });
  addEventListener("hashchange", () => {
    if (location.hash) return go(location.hash.slice(1), { revealing: true });
    openOnly([]);
    choose(opening, { askedFor: false });
  });
  document.getElementById("clear")?.addEventListener("click", clear);

  const openAll = document.getElementById("open-all");
  openAll?.removeAttribute("hidden");
  openAll?.addEventListener("click", () => {
    const opens = openAll.textContent === "Open all";
    for (const step of document.querySelectorAll(".step")) step.open = opens;
    openedForPath = [];
    openAll.textContent = opens ? "Close all" : "Open all";
  });

  onKeys({
    n: () => moveClaim(1),
    p: () => moveClaim(-1),
    w: () => document.querySelector("#path a")?.focus(),
    j: () => moveFocus(".step > summary", 1, ".step"),
    k: () => moveFocus(".step > summary", -1, ".step"),
    Escape: clear,
  });

  choose(opening, { askedFor: false });
  go(location.hash.slice(1), { revealing: true });
}
