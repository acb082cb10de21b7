// The list of scans and its filters. Rating a scan never moves it: the list changes only with the filters.
import { byId, collator, counted, element } from "dom";

const PENDING = { unsaved: "unsaved", saved: "not in the statistics", overruled: "overruled by the file" };

export const isMeasured = (scan) => ["done", "flagged"].includes(scan.state);

export class ScanList {
  constructor(scans, states, ratings, onChoose) {
    Object.assign(this, { scans, states, ratings, form: byId("filters"), shown: [] });
    for (const scan of scans) scan.row = element("div", { role: "option", onclick: () => onChoose(scan) });
    for (const name of ["site", "group", "kind", "state"]) {
      const values = [...new Set(scans.map((scan) => scan[name]).filter(Boolean))], select = this.form.elements[name];
      if (name !== "state") values.sort(collator.compare);
      select.append(...values.map((value) => element("option", { value }, name === "state" ? states[value] : value)));
      select.hidden = values.length < 2;
    }
    this.form.onsubmit = (event) => (event.preventDefault(), document.activeElement.blur());
  }

  get filters() {
    return Object.fromEntries(new FormData(this.form));
  }

  set filters(values) {
    for (const field of this.form.querySelectorAll("[name]")) {
      field.value = values[field.name] ?? "";
      if (field.selectedIndex < 0) field.value = "";
    }
  }

  hasRating(scan, wanted) {
    const { rating, status } = this.ratings.get(scan.scan);
    if (wanted === "unrated") return !rating && isMeasured(scan);
    if (wanted === "unused") return ["unsaved", "saved"].includes(status);
    return [rating, status, ""].includes(wanted);
  }

  /** `kept` stays in the list whatever its rating has become. */
  filter(kept) {
    const { search, rating, order, ...exact } = this.filters, words = search.toLowerCase().split(/\s+/);
    this.shown = this.scans.filter((scan) => {
      const text = [scan.scan, scan.reason, scan.odd, this.ratings.get(scan.scan).note].join(" ").toLowerCase();
      const whole = [scan.site, scan.group, this.states[scan.state]].map((own) => own?.toLowerCase());
      return Object.entries(exact).every(([name, value]) => !value || scan[name] === value) &&
        words.every((word) => text.includes(word) || whole.includes(word)) &&
        (scan === kept || this.hasRating(scan, rating));
    });
    if (order === "scan") this.shown.sort((a, b) => collator.compare(a.scan, b.scan));
    else if (order) this.shown.sort((a, b) => (a[order] ?? 1e9) - (b[order] ?? 1e9));
    byId("scans").replaceChildren(...this.shown.map((scan) => scan.row));
    byId("count").value = `${this.shown.length.toLocaleString("en")} of ${counted(this.scans.length, "scan")}`;
  }

  drawRows() {
    for (const scan of this.scans) {
      const { rating, note, status } = this.ratings.get(scan.scan), drawn = `${rating} ${status} ${note}`;
      if (scan.drawn === drawn) continue;
      scan.drawn = drawn;
      const state = scan.state === "done"
        ? []
        : [element("span", { className: `state ${scan.state}` }, this.states[scan.state]), " "];
      scan.row.replaceChildren(
        element("span", { className: "name" }, scan.scan),
        element("span", { className: rating ?? "" }, rating ?? ""),
        element("small", {}, ...state, note ? `“${note}”` : scan.reason ?? scan.odd ?? scan.finding ?? ""),
        element("small", { className: "pending" }, PENDING[status] ?? ""),
      );
    }
  }

  select(scan) {
    byId("scans").querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    if (!scan) return;
    scan.row.ariaSelected = "true";
    // Only the list scrolls, and never the page.
    const list = byId("scans"), row = scan.row.getBoundingClientRect(), box = list.getBoundingClientRect();
    list.scrollTop += Math.min(row.top - row.height - box.top, 0) + Math.max(row.bottom + row.height - box.bottom, 0);
  }
}
