// What every page has: the light and dark switch, and keys that move through a list.

const themeButton = document.getElementById("theme");

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

// A browser may deny storage to a file, and the switch then lasts only as long as the page.
try {
  setTheme(localStorage.getItem("otel-promises-theme"));
} catch {}
themeButton.hidden = false;
themeButton.addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark";
  setTheme(theme);
  try {
    localStorage.setItem("otel-promises-theme", theme);
  } catch {}
});

function bindKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.closest?.("input:not([type=checkbox]), textarea, select");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

function moveFocus(selector, by, within) {
  const items = [...document.querySelectorAll(selector)];
  const current = items.findIndex((item) => item.closest(within).contains(document.activeElement));
  items[current < 0 ? 0 : current + by]?.focus();
}
