// The pages are ordinary forms. This only waits for the other player's move, and outlasts a lost connection.

// A move names its position, so it is safe to send it again until the room answers.
async function show(address, options) {
  for (;;) {
    try {
      const reply = await fetch(address, { ...options, signal: AbortSignal.timeout?.(35000) });
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      if (page.title === "Truco") return document.body.replaceWith(page.body); // and not a proxy's error
    } catch {}
    await new Promise((resolve) => setTimeout(resolve, 2000));
    document.body.classList.add("is-offline");
  }
}

async function follow() {
  while (document.body.dataset.after) await show(`${location.pathname}?after=${document.body.dataset.after}`);
}

addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target));
  body.set("move", event.submitter.value);
  event.target.inert = true;
  await show(event.target.action, { method: "POST", body });
  follow();
});
addEventListener("pageshow", (event) => event.persisted && location.reload()); // the back button
follow();
