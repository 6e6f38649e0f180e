// One run: a chosen claim lights its path, in the answer, the graph and the steps.

if (document.querySelector(".run")) {
  const MAX_PATH_ITEMS = 60;
  const MAX_STEPS_OPENED = 12;
  const trail = document.getElementById("trail");
  const noSuch = document.getElementById("no-such");
  const pathItems = document.getElementById("stops")?.content.children ?? [];
  const stops = new Map([...pathItems].map((stop) => [stop.dataset.node, stop]));
  // What is chosen while the address names nothing.
  let opening = trail?.dataset.opening || null;
  let chosen = null;
  let wasAskedFor = false;
  let openedForPath = [];

  const splitIds = (text) => text.split(" ").filter(Boolean);
  const getStep = (id) => document.getElementById(`step-${stops.get(id).dataset.step}`);

  // The latest step first, and within a step the nearest to the start.
  function findPath(start) {
    const reached = new Set([start]);
    for (const id of reached) splitIds(stops.get(id).dataset.restsOn).forEach((earlier) => reached.add(earlier));
    const nearness = new Map([...reached].map((id, place) => [id, place]));
    const getNumber = (id) => Number(stops.get(id).dataset.step);
    return [...reached].sort((a, b) => getNumber(b) - getNumber(a) || nearness.get(a) - nearness.get(b));
  }

  function choose(id, { askedFor }) {
    chosen = id;
    wasAskedFor = askedFor;
    const path = id ? findPath(id) : [];
    const onPath = new Set(path);
    for (const element of document.querySelectorAll("[data-nodes]")) {
      const ids = splitIds(element.dataset.nodes);
      element.classList.toggle("lit", ids.some((one) => onPath.has(one)));
      element.classList.toggle("chosen", ids.includes(id));
    }
    const steps = new Set(path.map(getStep));
    for (const step of document.querySelectorAll(".step")) step.classList.toggle("lit", steps.has(step));
    if (askedFor) openOnly([...steps].slice(-MAX_STEPS_OPENED));
    if (!askedFor) document.querySelectorAll(".said").forEach(scrollToLit);
    showPath(path);
    trail?.classList.toggle("open", Boolean(id));
    trail?.classList.toggle("asked-for", Boolean(id) && askedFor);
  }

  function showPath(path) {
    const makeNote = (className, textContent) => Object.assign(document.createElement("li"), { className, textContent });
    const all = path.map((id) => stops.get(id).cloneNode(true));
    // The way to the fault reads as one chain when the sound inputs do not come in between.
    const wrong = all.filter((stop) => stop.matches(".contaminated, .unsupported, .misread, .doubtful, .suspect, .undelivered, .newer"));
    const sound = all.filter((stop) => !wrong.includes(stop));
    const isMixed = wrong[0] === all[0] && sound.length;
    const items = isMixed ? [...wrong, makeNote("divider label", "Its other inputs"), ...sound] : all;
    if (items.length > MAX_PATH_ITEMS) {
      const count = items.length - MAX_PATH_ITEMS;
      items.splice(MAX_PATH_ITEMS / 2, count, makeNote("source muted", `${count} more, highlighted in the steps`));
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
    const lit = text.querySelector(".chosen") ?? text.querySelector(".lit, .quoted mark");
    if (!lit) return;
    const top = lit.getBoundingClientRect().top - text.getBoundingClientRect().top;
    if (top < 0 || top > text.clientHeight * 0.8) text.scrollTop += top - text.clientHeight / 3;
  }

  function reveal(id) {
    const marked = document.querySelector(`:is(a.claim, mark.origin)[data-nodes~="${id}"]`);
    const element = marked ?? getStep(id).firstElementChild;
    const step = element.closest(".step");
    if (step) open(step);
    else scrollToLit(element.closest(".said") ?? element);
    (element.closest("a") ?? step.firstElementChild).focus({ preventScroll: true });
    const { top, bottom } = element.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight / 2) element.scrollIntoView({ block: step ? "center" : "nearest" });
  }

  function revealStep(step) {
    open(step);
    step.firstElementChild.focus({ preventScroll: true });
    step.scrollIntoView();
    if (wasAskedFor) step.querySelector(".lit")?.scrollIntoView({ block: "nearest" });
  }

  // The fragment is a claim (`c3`), a source (`s2`), a step (`step-4`), or a step on a chosen path (`c3/step-4`).
  function showFragment({ revealing }) {
    const match = /^(?:#([cs]\d+)?\/?(?:step-(\d+))?)?$/.exec(location.hash);
    if (!match) return;
    const [, id, number] = match;
    const step = document.getElementById(`step-${number}`);
    const missing = [
      id && !stops.has(id) && `${id.startsWith("c") ? "claim" : "source"} ${id}`,
      number && !step && `step ${number}`,
    ].filter(Boolean);
    noSuch.hidden = !missing.length;
    noSuch.textContent = `This run has no ${missing.join(" and no ")}.`;
    if (id) choose(stops.has(id) ? id : null, { askedFor: true });
    else {
      openOnly([]);
      choose(opening, { askedFor: false });
    }
    if (missing.length) noSuch.scrollIntoView({ block: "nearest" });
    else if (step) revealStep(step);
    else if (id && revealing) reveal(id);
  }

  function moveClaim(by) {
    const ids = [...stops.keys()].filter((id) => id.startsWith("c"));
    const firstSaid = by > 0 && !wasAskedFor && document.querySelector(".said a.claim")?.hash.slice(1);
    const next = firstSaid || (ids[ids.indexOf(chosen) + by] ?? ids.at(by > 0 ? 0 : -1));
    if (!next) return;
    history.replaceState(null, "", `#${next}`);
    showFragment({ revealing: true });
  }

  function clear() {
    history.replaceState(null, "", location.href.split("#")[0]);
    opening = null;
    showFragment({ revealing: false });
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest(".run a");
    const target = link?.getAttribute("href").match(/^#(c\d+|step-\d+)$/)?.[1];
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    // A source in the graph links to its step, which works without this script too.
    const source = link.matches(".node") && target.startsWith("step") && link.dataset.nodes;
    const isOnPath = target.startsWith("step") && wasAskedFor && chosen;
    const fragment = `#${source || (isOnPath ? `${chosen}/${target}` : target)}`;
    if (location.hash !== fragment) history.pushState(null, "", fragment);
    showFragment({ revealing: Boolean(source) });
    // In a narrow window, the path has just opened over the lower half.
    if (link.matches(".claim")) link.scrollIntoView({ block: "nearest" });
  });
  addEventListener("hashchange", () => showFragment({ revealing: true }));
  document.getElementById("clear")?.addEventListener("click", clear);

  const openAll = document.getElementById("open-all");
  openAll?.removeAttribute("hidden");
  openAll?.addEventListener("click", () => {
    const opens = openAll.textContent === "Open all";
    for (const step of document.querySelectorAll(".step")) step.open = opens;
    openedForPath = [];
    openAll.textContent = opens ? "Close all" : "Open all";
  });

  bindKeys({
    n: () => moveClaim(1),
    p: () => moveClaim(-1),
    w: () => document.querySelector("#path a")?.focus(),
    j: () => moveFocus(".step > summary", 1, ".step"),
    k: () => moveFocus(".step > summary", -1, ".step"),
    Escape: clear,
  });

  document.querySelectorAll(".quoted").forEach(scrollToLit);
  choose(opening, { askedFor: false });
  if (location.hash) showFragment({ revealing: true });
}
