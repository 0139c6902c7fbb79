// A page that waits for the other player asks the server for its successor. Everything else is ordinary forms.
async function follow() {
  while (document.body.dataset.after) {
    const shown = document.body.dataset.after;
    try {
      const reply = await fetch(`${location.pathname}?after=${shown}`, { signal: AbortSignal.timeout?.(35000) });
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      if (!page.querySelector(".drawings")) throw new Error("not a page of the room");
      document.body.classList.remove("is-offline");
      if (page.body.dataset.after !== shown) document.body.replaceWith(page.body);
    } catch {
      await new Promise((resolve) => setTimeout(resolve, 2000));
      document.body.classList.add("is-offline");
    }
  }
}

addEventListener("pageshow", (event) => event.persisted && location.reload()); // the back button
follow();
