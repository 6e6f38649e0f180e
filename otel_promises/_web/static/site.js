// What the served pages share, and the small things that single pages need.

// The server has escaped all that is in the page, and a parsed document runs no script.
async function parsePage(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// A value that outlasts the page, within its tab. Where a browser denies storage, it lasts as long as the page.
function createTabValue(name, value) {
  const key = `otel-promises-${name}`;
  return {
    get() {
      try {
        value = JSON.parse(sessionStorage.getItem(key)) ?? value;
      } catch {}
      return value;
    },
    set(changed) {
      value = changed;
      try {
        sessionStorage.setItem(key, JSON.stringify(value));
      } catch {}
    },
  };
}

for (const button of document.querySelectorAll(".copyable button")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.previousElementSibling);
    // `navigator.clipboard` is missing where the page comes by plain HTTP from another machine.
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

// In a narrow window the chart scrolls, and the latest bars matter most.
document.querySelector(".chart")?.parentElement.scrollTo({ left: 1e6 });

const turn = document.querySelector(".turns [aria-current]");
turn?.closest("ol").scrollTo({ left: turn.offsetLeft - (turn.closest("ol").clientWidth - turn.offsetWidth) / 2 });

// A link to a step or a claim has a fragment, which the server never sees.
const signIn = document.getElementById("sign-in");
if (signIn && !signIn.elements.onward.value.includes("#")) signIn.elements.onward.value += location.hash;
