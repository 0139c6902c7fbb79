// Runs in the browser, where the time between two clicks is known. The kernel only sees them when it is free.
const AFTER_A_PRESS = 600; // milliseconds; longer than a double click
const AFTER_A_REDRAW = 300; // less than anybody needs to read a new question

function watch(screen) {
  let quietUntil = 0;
  let timer;

  function pause(length) {
    quietUntil = Math.max(quietUntil, performance.now() + length);
    screen.dataset.quiet = "";
    clearTimeout(timer);
    timer = setTimeout(() => delete screen.dataset.quiet, quietUntil - performance.now());
  }

  function onClick(event) {
    const card = event.target.closest("[data-card]");
    if (card && !card.closest("details")) { // those are an earlier hand's
      screen.querySelector(`.truco-card-${card.dataset.card}`)?.click();
    } else if (event.target.closest("button")) {
      if ("quiet" in screen.dataset) {
        event.stopPropagation();
        return;
      }
      pause(AFTER_A_PRESS);
      screen.focus({ preventScroll: true }); // the button is about to be replaced
    }
  }

  function onKey(event) {
    const isOwnEnter = event.key === "Enter" && event.target !== screen; // a focused button takes it
    if (event.ctrlKey || event.metaKey || event.altKey || isOwnEnter || (event.shiftKey && event.key === "Enter")) return;
    const button = screen.querySelector(`.truco-key-${CSS.escape(event.key.toLowerCase())}`);
    if (!button) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) button.click();
  }

  screen.tabIndex = 0;
  screen.dataset.lmSuppressShortcuts = "true"; // or JupyterLab would take "d d" for deleting the cell
  screen.addEventListener("click", onClick, true);
  screen.addEventListener("keydown", onKey);
  new MutationObserver(() => pause(AFTER_A_REDRAW)).observe(screen.querySelector(".truco-choices"), { childList: true });
}

function render({ el }) {
  let isGone = false;
  (function attach() {
    const screen = el.closest(".truco-screen");
    if (screen?.querySelector(".truco-choices")) watch(screen);
    else if (!isGone) setTimeout(attach, 20);
  })();
  return () => (isGone = true);
}

export default { render };
