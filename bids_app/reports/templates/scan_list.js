"use strict";
// The list of scans: only one page of rows is in the document, and cells are always set as text.
const PAGE = 50;
const COLUMNS = ["scan", "thumbnail", "state", "site", "group", "oddness", "score", "thickness", "rating", "reason"];
const RATING_KEYS = { 1: "pass", 2: "doubt", 3: "fail", 0: null };
const byId = (id) => document.getElementById(id);
const scans = JSON.parse(byId("data").textContent);
const collator = new Intl.Collator(undefined, { numeric: true });
let shown = scans;
let current = 0;

// Ratings not yet read by a group run survive a reload. Each remembers the rating that it replaced,
// so that a later change to ratings.tsv wins.
const STORE = `bids_app ratings ${location.pathname}`;
let edits = {};
try {
  edits = JSON.parse(localStorage.getItem(STORE)) ?? {};
} catch {}
for (const scan of scans) {
  scan.filed = scan.rating;
  if (edits[scan.scan]?.replaced === scan.filed) scan.rating = edits[scan.scan].rating;
  else delete edits[scan.scan];
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function cell(scan, column) {
  const value = scan[column];
  if (value == null) return element("td", {});
  if (column === "thumbnail") return element("td", {}, element("img", { src: value, alt: "" }));
  if (column === "state") return element("td", {}, element("span", { className: `state ${value}` }, value));
  if (column === "scan" && scan.report) return element("td", {}, element("a", { href: scan.report }, value));
  return element("td", { className: column === "rating" ? value : "" }, String(value));
}

function draw() {
  const first = current - (current % PAGE);
  const rows = shown.slice(first, first + PAGE).map((scan, offset) => {
    const onclick = (event) => event.target.closest("a") || moveTo(first + offset);
    return element("tr", { onclick, ariaSelected: first + offset === current }, ...COLUMNS.map((name) => cell(scan, name)));
  });
  byId("scans").tBodies[0].replaceChildren(...rows);
  byId("count").textContent = `${rows.length ? first + 1 : 0} to ${first + rows.length} of ${shown.length}`;
}

function moveTo(index) {
  current = Math.max(0, Math.min(index, shown.length - 1));
  draw();
  document.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  shown = scans.filter((scan) => {
    const text = [scan.scan, scan.state, scan.site, scan.group, scan.rating, scan.reason].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  moveTo(0);
}

function sortBy(column, header) {
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.children) other.ariaSort = null;
  header.ariaSort = direction === 1 ? "ascending" : "descending";
  scans.sort(({ [column]: a }, { [column]: b }) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
  filter();
}

function rate(rating) {
  const scan = shown[current];
  if (!scan) return;
  scan.rating = rating;
  edits[scan.scan] = { rating, replaced: scan.filed };
  try {
    localStorage.setItem(STORE, JSON.stringify(edits));
  } catch {}
  moveTo(current + 1);
}

function save() {
  const ratings = JSON.parse(byId("filed").textContent); // with those of scans that this report leaves out
  for (const scan of scans) ratings[scan.scan] = scan.rating;
  const rated = Object.entries(ratings).filter(([, rating]) => rating);
  const lines = rated.map(([name, rating]) => `"${name.replaceAll('"', '""')}"\t${rating}\n`);
  const file = new Blob(["scan\trating\n", ...lines.sort()], { type: "text/tab-separated-values" });
  element("a", { href: URL.createObjectURL(file), download: "ratings.tsv" }).click();
}

for (const column of COLUMNS) {
  const header = element("th", {});
  if (column !== "thumbnail") header.append(element("button", { onclick: () => sortBy(column, header) }, column));
  byId("scans").tHead.rows[0].append(header);
}
byId("search").oninput = filter;
byId("previous").onclick = () => moveTo(current - (current % PAGE) - PAGE);
byId("next").onclick = () => moveTo(current - (current % PAGE) + PAGE);
byId("save").onclick = save;
document.onkeydown = (event) => {
  if (event.target === byId("search") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key in RATING_KEYS) rate(RATING_KEYS[event.key]);
  else if (event.key === "j") moveTo(current + 1);
  else if (event.key === "k") moveTo(current - 1);
  else if (event.key === "s") save();
  else if (event.key === "o" && shown[current]?.report) window.open(shown[current].report);
};
draw();
