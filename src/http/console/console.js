// What every page does: it keeps itself current, shows times in the reader's zone, and sends a form once.

/** @type {(selector: string, parent?: ParentNode) => HTMLElement[]} */
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)].filter((one) => one instanceof HTMLElement);

const zoneName = new Intl.DateTimeFormat("en-GB", { timeZoneName: "short" });

/** @param {ParentNode} page */
function showLocalTimes(page) {
  for (const element of all("time", page)) {
    const time = new Date(element.getAttribute("datetime") ?? "");
    element.textContent = `${time.toLocaleString("sv")} ${zoneName.formatToParts(time).at(-1)?.value}`;
  }
  const zone = encodeURIComponent(zoneName.resolvedOptions().timeZone);
  for (const link of all("a[data-zoned]", page)) link.setAttribute("href", `${link.getAttribute("href")}&zone=${zone}`);
}

/** @param {string?} why */
function showStale(why) {
  document.body.classList.toggle("stale", why !== null);
  Object.assign(all("#stale")[0], { hidden: why === null, textContent: `${why} What is below is out of date.` });
}

/**
 * Leaves a part alone if it would look the same or has text selected, and keeps the focus where it is.
 * @type {(part: HTMLElement, fresh: HTMLElement) => void}
 */
function replace(part, fresh) {
  const selection = getSelection();
  if (part.innerHTML === fresh.innerHTML || (selection?.toString() && selection.containsNode(part, true))) return;
  const focused = part.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  part.replaceChildren(...fresh.childNodes);
  all("a", part).find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(8000) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status >= 500) return showStale(page.querySelector("main [role=alert]")?.textContent ?? "It failed.");
  showLocalTimes(page);
  for (const part of all("[data-live]")) {
    const fresh = page.getElementById(part.id);
    // The work that it showed has ended, or the visitor has been signed out.
    if (!fresh) return location.reload();
    for (const withoutScript of all("noscript", fresh)) withoutScript.remove();
    replace(part, fresh);
  }
  showStale(null);
}

/** @param {number} seconds */
function refreshEvery(seconds) {
  setTimeout(async () => {
    if (!document.hidden) await refresh().catch(() => showStale("Stockroom does not answer."));
    refreshEvery(seconds);
  }, 1000 * seconds);
}

showLocalTimes(document);
for (const input of all("[name=zone]")) input.setAttribute("value", zoneName.resolvedOptions().timeZone);
for (const part of all("[data-live]").slice(0, 1)) refreshEvery(Number(part.dataset.live));

for (const { dataset } of all("[data-booked]")) {
  const name = dataset.booked ?? "";
  if (JSON.parse(localStorage.getItem(name) ?? "{}").key === dataset.key) localStorage.removeItem(name);
}

// A reload then asks for the page, and does not offer to send its form again.
history.replaceState(null, "", location.href);
// Back would otherwise bring up a form that has been sent.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), 5000);
});
