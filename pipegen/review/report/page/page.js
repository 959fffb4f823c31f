// The page is complete without this script, which only filters the matrix and picks a graph.
const byId = (id) => document.getElementById(id);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function filterMatrix() {
  const [platform, level, status] = ["platform", "level", "status"].map((id) => byId(id).value);
  const words = byId("search").value.toLowerCase().split(/\s+/);

  for (const cell of all("#matrix [data-level]")) {
    const own = cell.dataset;
    cell.hidden = Boolean((platform && own.platform !== platform) || (level && own.level !== level));
  }
  const columns = all("#matrix th[data-level]:not([hidden])");
  for (const heading of all("#matrix [scope=colgroup]")) {
    const own = columns.filter((column) => column.dataset.platform === heading.dataset.platform);
    heading.hidden = own.length === 0;
    heading.colSpan = own.length;
  }

  const rows = all("#matrix [data-job]");
  for (const row of rows) {
    const text = row.dataset.words.toLowerCase();
    const statuses = all("td:not([hidden])", row).map((cell) => cell.dataset.status);
    const hasStatus = status ? statuses.includes(status) : statuses.some((s) => s !== "absent");
    const isNarrowed = platform || level || status;
    row.hidden = !words.every((word) => text.includes(word)) || Boolean(isNarrowed && !hasStatus);
  }
  for (const group of all("#matrix tbody")) {
    group.hidden = !group.querySelector("[data-job]:not([hidden])");
  }

  const shown = rows.filter((row) => !row.hidden).length;
  byId("shown").value = shown;
  byId("nothing").hidden = shown > 0;
}

function showGraph(chosen) {
  all("#graphs figure").forEach((figure, index) => (figure.hidden = index !== chosen));
  all("#graphs button").forEach((button, index) =>
    button.setAttribute("aria-pressed", index === chosen),
  );
}

byId("filters").hidden = false;
byId("filters").addEventListener("input", filterMatrix);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
// A browser may restore what was typed before a reload.
addEventListener("pageshow", filterMatrix);

document.querySelector("#graphs nav").hidden = false;
all("#graphs button").forEach((button, index) =>
  button.addEventListener("click", () => showGraph(index)),
);
showGraph(0);
