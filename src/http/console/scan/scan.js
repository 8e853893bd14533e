// Builds the list from scans, and keeps it in the browser until it is booked. It needs no network.

/** @typedef {{code: string, units: string, at: string, name?: string, isUnconfirmed?: boolean}} Row */
/** @typedef {{name: string, sku: string?}} Product */

/** @type {(selector: string, parent?: ParentNode) => HTMLInputElement} */
const find = (selector, parent = document) => /** @type {HTMLInputElement} */ (parent.querySelector(selector));
const form = /** @type {HTMLFormElement} */ (document.querySelector("#list"));
const template = /** @type {HTMLTemplateElement} */ (document.querySelector("#row"));
const [list, scanner, doubt] = [find("#rows"), find("#scanner"), find("#doubt")];
const draftName = form.dataset.draft ?? "";
const settings = ["key", "location", "to", "why", "note"].map((name) => find(`[name=${name}]`, form)).filter(Boolean);

// A count is dated by the service's clock, since a phone's may be wrong. The service reads its clock
// between a request and its response, so each round trip gives bounds on the offset between the two.
const MAX_CLOCK_UNCERTAINTY_MS = 500;
const clockOffset = { min: -Infinity, max: Infinity };

/** @type {(serverTime: number, requestTime: number, responseTime: number) => void} */
function narrowClockOffset(serverTime, requestTime, responseTime) {
  clockOffset.min = Math.max(clockOffset.min, serverTime - responseTime);
  clockOffset.max = Math.min(clockOffset.max, serverTime - requestTime);
}

async function measureClockOffset() {
  if (clockOffset.max - clockOffset.min <= MAX_CLOCK_UNCERTAINTY_MS) return;
  const requestTime = Date.now();
  const { body } = await get("/console/time");
  if (typeof body === "number") narrowClockOffset(body, requestTime, Date.now());
}

// The device's clock is corrected only by as much as it is known to be wrong.
const now = () => new Date(Date.now() + Math.min(Math.max(0, clockOffset.min), clockOffset.max)).toISOString();

/** @type {(item: Element, name: string) => HTMLInputElement} */
const field = (item, name) => find(`[name=${name}]`, item);

/** @type {(item: Element) => Row} */
const read = (item) => ({
  code: field(item, "code").value,
  units: field(item, "units").value,
  at: field(item, "at").value,
  name: find(".name", item).textContent ?? "",
  isUnconfirmed: isUnconfirmed(field(item, "units")),
});

/** @type {(input: HTMLInputElement?) => boolean} */
const isUnconfirmed = (input) => input?.validity.customError ?? false;

/**
 * The browser does not submit the form while one of its fields is unconfirmed.
 * @type {(input: HTMLInputElement?, isRequired: boolean) => void}
 */
function requireConfirmation(input, isRequired) {
  const container = input?.closest("[data-confirmable]");
  if (!input || !container) return;
  input.setCustomValidity(isRequired ? "A scan may have gone into this field. Correct it, or keep it." : "");
  find(".confirmation", container).hidden = !isRequired;
}

/** @type {(item: Element, problem: string) => void} */
function mark(item, problem) {
  item.classList.toggle("wrong", problem !== "");
  find(".problem", item).textContent = problem;
}

/** @type {(path: string) => Promise<{status?: number, body?: any}>} */
const get = (path) =>
  fetch(path, { headers: { "X-Requested-With": "scan" } })
    .then(async (response) => ({ status: response.status, body: response.ok ? await response.json() : undefined }))
    .catch(() => ({}));

/** @type {(item: Element) => Promise<void>} */
async function lookUp(item) {
  const { code, name } = read(item);
  if (name) return;
  /** @type {{status?: number, body?: Product}} */
  const { status, body: product } = await get(`/products/${encodeURIComponent(code)}`);
  if (read(item).code !== code) return;
  if (product) {
    find(".name", item).textContent = product.name;
    save();
  } else if (status === 404) {
    mark(item, "No product has this barcode, SKU or name.");
    navigator.vibrate?.(300);
  }
}

/** @param {Row} row */
function make({ code, units, at, name, isUnconfirmed: isRequired = false }) {
  const item = /** @type {Element} */ (template.content.firstElementChild?.cloneNode(true));
  for (const [key, value] of Object.entries({ code, units, at })) field(item, key).value = value;
  find(".name", item).textContent = name ?? "";
  requireConfirmation(field(item, "units"), isRequired);
  return item;
}

function showTotal() {
  const rows = [...list.children].map(read);
  const units = rows.reduce((sum, row) => sum + (Number(row.units) || 0), 0);
  find("#total").value = rows.length > 0 ? `Rows: ${rows.length}. Units: ${units}.` : "";
  find("#clear").hidden = rows.length === 0;
  return rows;
}

/**
 * A list that may have been booked stays as it is, or its key would no longer stand for its rows.
 * @param {boolean} isLocked
 */
function lock(isLocked) {
  for (const part of [list, find(".fields", form), find(".scanner")]) part.inert = isLocked;
}

function save() {
  const rows = showTotal();
  const values = Object.fromEntries(settings.map((setting) => [setting.name, setting.value]));
  const draft = { ...values, rows, sent: list.inert, isNoteUnconfirmed: isUnconfirmed(field(form, "note")) };
  if (rows.length > 0) localStorage.setItem(draftName, JSON.stringify(draft));
  else localStorage.removeItem(draftName);
}

// The key comes back with the list, so that one whose answer was lost is not booked twice.
function restore() {
  const draft = JSON.parse(localStorage.getItem(draftName) ?? "{}");
  for (const setting of settings) setting.value = draft[setting.name] ?? setting.value;
  list.replaceChildren(...(draft.rows ?? []).map(make));
  requireConfirmation(field(form, "note"), draft.isNoteUnconfirmed ?? false);
  doubt.hidden = !draft.sent;
  lock(!doubt.hidden);
}

// The next list is another one. `randomUUID` would need HTTPS.
function renewKey() {
  const key = field(form, "key");
  key.value = key.value.replace(/\w/g, () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16));
}

/** @type {(code: string, units: number) => Element | undefined} */
function add(code, units) {
  const known = [...list.children].find((item) => read(item).code.toLowerCase() === code.toLowerCase());
  if (!known && list.children.length >= Number(form.dataset.most)) {
    alert("The list is full. Book it, and start another.");
    return;
  }
  const item = known ?? make({ code, units: "", at: "" });
  const total = Number(read(item).units) + units;
  if (units > 0 && !Number.isNaN(total)) {
    field(item, "units").value = String(total);
    field(item, "at").value ||= now();
  }
  list.prepend(item);
  lookUp(item);
  measureClockOffset();
  save();
  return item;
}

function takeScan() {
  if (scanner.value.trim()) add(scanner.value.trim(), 1);
  scanner.value = "";
  scanner.focus();
}

/** The number or note that has been edited since it got the focus. */
let editedInput = /** @type {HTMLInputElement?} */ (null);

// A scanner types wherever the focus is, and ends each code with Enter or Tab. Neither may book the list.
// Nothing tells "24" and a scan of "1001" from a typed "241001", so an edit that ends with one of those
// keys has to be confirmed. One that ends with a tap elsewhere, or with Shift+Tab, holds no scan.
addEventListener("keydown", (event) => {
  const { key, target } = event;
  const input = target instanceof HTMLInputElement ? target : null;
  if (list.inert || event.ctrlKey || event.metaKey || (input && input.form !== form)) return;
  if (!input && key.length === 1 && key !== " ") scanner.focus();
  if (!input || !(key === "Enter" || (key === "Tab" && !event.shiftKey))) return;
  if (input === editedInput) {
    requireConfirmation(input, true);
    navigator.vibrate?.(300);
    save();
  } else if (key === "Tab" && !(input === scanner && scanner.value)) {
    return;
  }
  event.preventDefault();
  takeScan();
});
form.addEventListener("focusin", () => (editedInput = null));
find("#add").addEventListener("click", takeScan);
form.addEventListener("submit", () => {
  takeScan();
  lock(true);
  save();
});

form.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && ["units", "note"].includes(target.name)) {
    editedInput = target;
    requireConfirmation(target, false);
  }
  const item = target instanceof HTMLInputElement && target.closest("li");
  if (item) {
    field(item, "at").value ||= now();
    if (target.name === "code") find(".name", item).textContent = "";
    mark(item, "");
  }
  save();
});
form.addEventListener("change", ({ target }) => {
  const item = target instanceof Element && target.closest("li");
  if (item) lookUp(item);
  if (target instanceof HTMLSelectElement) scanner.focus();
});
form.addEventListener("click", ({ target }) => {
  const container = target instanceof Element && target.matches(".keep") && target.closest("[data-confirmable]");
  if (!container) return;
  requireConfirmation(find("[name=units], [name=note]", container), false);
  save();
  scanner.focus();
});
list.addEventListener("click", ({ target, detail: clickCount }) => {
  // The second click of a double click lands on the row that has moved up.
  if (!(target instanceof Element && target.matches(".remove")) || clickCount > 1) return;
  target.closest("li")?.remove();
  if (list.children.length === 0) renewKey();
  save();
  scanner.focus();
});
find("#clear").addEventListener("click", () => {
  if (!confirm("Clear the whole list?")) return;
  localStorage.removeItem(draftName);
  location.replace(form.action);
});

let typing = 0;
scanner.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(async () => {
    const text = scanner.value.trim();
    const { body } = text.length > 1 ? await get(`/products?results=8&q=${encodeURIComponent(text)}`) : {};
    /** @type {Product[]} */
    const products = body?.items ?? [];
    if (text === scanner.value.trim()) find("#suggestions").replaceChildren(...products.map(({ name }) => new Option(name)));
  }, 250);
});

// Another tab has the same list.
addEventListener("storage", ({ key, newValue }) => {
  if (key !== draftName) return;
  if (newValue === null) return location.replace(form.action);
  restore();
  showTotal();
  find("#twin").hidden = false;
});
const lookUpAll = () => [...list.children].forEach((item) => lookUp(item));
addEventListener("online", lookUpAll);

const [pageLoad] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
const timeOrigin = Date.now() - performance.now();
narrowClockOffset(Number(form.dataset.now), timeOrigin + pageLoad.requestStart, timeOrigin + pageLoad.responseStart);
measureClockOffset();

find(".scanner").hidden = false;
scanner.focus();
if (form.dataset.sent === undefined) {
  const given = [...list.children].map(read);
  restore();
  for (const { code } of list.inert ? [] : given) field(add(code, 0) ?? list, "units").focus();
  history.replaceState(null, "", form.action);
}
lock(!doubt.hidden);
lookUpAll();
save();
