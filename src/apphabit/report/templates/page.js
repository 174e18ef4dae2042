"use strict";
// The page is whole without this script, which adds searching, sorting and correcting. It never writes markup.
const byId = (id) => document.getElementById(id);
const PAGE = 12;
// Ids and categories as they stand in a CSV, already made safe for spreadsheets.
const cells = JSON.parse(byId("cells").textContent);
const choices = byId("choices").content.firstChild;
const body = byId("every").tBodies[0];
const apps = Array.from(body.rows, (row, index) => ({
  row,
  id: cells.apps[index],
  name: row.cells[0].firstChild.textContent,
  guess: Number(row.dataset.c),
  confidence: Number(row.dataset.p),
  launches: Number(row.dataset.n),
  label: null,
}));
const category = (app) => choices.options[app.label ?? app.guess].text;
const labelled = () => apps.filter((app) => app.label !== null);
let order = apps;
let shown = PAGE;
let unsaved = false;

function addControls(app) {
  const [select, keep] = [choices.cloneNode(true), document.createElement("button")];
  const label = (number) => {
    app.label = number;
    select.selectedIndex = number ?? app.guess;
    keep.textContent = number === null ? "Keep" : "Undo";
    app.row.classList.toggle("labelled", number !== null);
  };
  const change = (number) => {
    label(number);
    const count = labelled().length;
    unsaved = count > 0;
    byId("save").disabled = !count;
    byId("save").textContent = count ? `Download labels (${count})` : "Download labels";
  };
  select.ariaLabel = `Category of ${app.name}`;
  select.onchange = () => change(select.selectedIndex);
  keep.onclick = () => change(app.label === null ? app.guess : null);
  label(null);
  app.controls = document.createElement("span");
  app.controls.append(select, keep);
  app.row.cells[1].replaceChildren(app.controls);
}

function show() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const found = order.filter((app) => {
    const text = `${app.name} ${app.id} ${category(app)}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const page = found.slice(0, shown);
  page.filter((app) => !app.controls).forEach(addControls);
  body.replaceChildren(...page.map((app) => app.row));
  byId("count").textContent = found.length ? `${page.length} of ${found.length.toLocaleString("en")}` : "No app matches.";
  byId("more").hidden = page.length === found.length;
}

const { compare } = new Intl.Collator("en", { numeric: true });
const comparisons = [
  (a, b) => compare(a.name, b.name),
  (a, b) => compare(category(a), category(b)),
  (a, b) => a.confidence - b.confidence,
  (a, b) => a.launches - b.launches,
];
const headers = Array.from(byId("every").tHead.rows[0].cells);
headers.forEach((header, column) => {
  header.firstChild.onclick = () => {
    const descending = header.ariaSort ? header.ariaSort === "ascending" : header === headers.at(-1);
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.ariaSort = descending ? "descending" : "ascending";
    order = [...apps].sort((a, b) => (descending ? -1 : 1) * comparisons[column](a, b));
    show();
  };
});

byId("search").oninput = () => {
  shown = PAGE;
  show();
};
byId("more").onclick = () => {
  shown += 4 * PAGE;
  show();
};
byId("save").onclick = () => {
  const fresh = new Map(labelled().map((app) => [app.id, cells.categories[app.label]]));
  const rows = [["app", "category"], ...cells.labels.filter(([id]) => !fresh.has(id)), ...fresh];
  const lines = rows.map((row) => row.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",") + "\r\n");
  const link = document.createElement("a");
  // The byte order mark tells a spreadsheet that this is UTF-8.
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
  unsaved = false;
};
addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});
byId("person")?.addEventListener("change", ({ target }) => {
  document.querySelectorAll(".person").forEach((day, index) => (day.hidden = index !== target.selectedIndex));
});

document.documentElement.classList.add("scripts");
show();
