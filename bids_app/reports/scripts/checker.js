// Rating scans by key or mouse. A rating goes only to the scan whose picture is on the screen.
import { byId, clamp, counted, element, onKey, readJson, shareOnScreen } from "dom";
import { Ratings } from "ratings";
import { isMeasured, ScanList } from "scan_list";
import { showRating, showScan } from "scan_panel";
import { sheetText } from "sheet";

const KEYS = { 1: "pass", 2: "doubt", 3: "fail", 0: null };
const PLACE_KEY = `bids_app place ${location.pathname}`, VERSION_KEY = `bids_app report ${location.pathname}`;
const MAX_UNDO = 200, IN_SIGHT = 0.6;

export class Checker {
  constructor() {
    const { scans, filed, states, written } = readJson(byId("data"));
    scans.forEach((scan, place) => (scan.place = place));
    Object.assign(this, { scans, states, ratings: new Ratings(filed), stale: false });
    this.list = new ScanList(scans, states, this.ratings, (scan) => this.choose(scan));
    // The tab's filters, scan and undo list outlive Back and a reload.
    let place = {};
    this.ratings.withStorage(() => {
      place = JSON.parse(sessionStorage.getItem(PLACE_KEY)) ?? {};
      localStorage.setItem(VERSION_KEY, written);
    });
    this.undone = place.undone ?? [];
    this.list.filters = place.filters ?? {};
    this.list.drawRows();
    this.refilter(this.named(place.scan));
    this.listen(String(written));
  }

  listen(written) {
    const { list, ratings } = this, press = (key) => this.key(key);
    onKey((key, event) => {
      if (shareOnScreen(byId("picture")) < IN_SIGHT) return false;
      return event.repeat && !["j", "k", "ArrowDown", "ArrowUp"].includes(key) ? key === "Enter" : press(key);
    });
    for (const button of byId("buttons").querySelectorAll("button")) {
      button.onmousedown = (event) => (event.preventDefault(), document.activeElement.blur()); // or Space would rate
      button.onclick = (event) => (event.detail > 1 && button.dataset.key in KEYS) || press(button.dataset.key);
    }
    list.form.oninput = () => this.refilter();
    // A menu that was used by mouse gives up the keys, or they would choose its items.
    list.form.onpointerdown = list.form.onkeydown = ({ type }) => void (this.byMouse = type === "pointerdown");
    list.form.onchange = ({ target }) => void (this.byMouse && target.matches("select") && target.blur());
    for (const link of document.querySelectorAll("[data-show], a[data-state]")) {
      link.onclick = () => ((list.filters = { rating: link.dataset.show, state: link.dataset.state }), this.refilter());
    }
    const note = byId("note");
    note.oninput = () => (ratings.set(this.scan.scan, { note: note.value }), this.draw());
    note.onkeydown = ({ key }) => void (["Enter", "Escape"].includes(key) && note.blur());
    byId("save").onclick = () => this.save();
    byId("restore").onclick = () => this.settle((scan) => ratings.set(scan, ratings.get(scan).browser));
    byId("forget").onclick = () => this.settle((scan) => ratings.store(scan, null));
    const refresh = () => {
      // A tab with another version would save another file's rows.
      ratings.withStorage(() => (this.stale = (localStorage.getItem(VERSION_KEY) ?? written) !== written));
      this.refreshing ??= setTimeout(() => ((this.refreshing = null), ratings.load(), this.draw()));
    };
    for (const kind of ["storage", "pageshow", "focus"]) addEventListener(kind, refresh);
    addEventListener(
      "beforeunload",
      (event) => !ratings.kept && ratings.withStatus("unsaved").length && event.preventDefault(),
    );
  }

  named(name) {
    return this.scans.find((scan) => scan.scan === name);
  }

  refilter(kept) {
    this.list.filter(kept);
    this.choose(this.list.shown.includes(kept) ? kept : this.list.shown[0]);
  }

  choose(scan) {
    this.scan = scan;
    this.list.select(scan);
    showScan(scan, this.states);
    this.draw();
    const place = { filters: this.list.filters, scan: scan?.scan, undone: this.undone };
    this.ratings.withStorage(() => sessionStorage.setItem(PLACE_KEY, JSON.stringify(place)));
  }

  move(steps) {
    const { shown } = this.list;
    this.choose(shown[clamp(shown.indexOf(this.scan) + steps, 0, shown.length - 1)]);
  }

  /** Says whether the key means something here. */
  key(key) {
    const steps = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }[key];
    if (key in KEYS) this.rate(KEYS[key]);
    else if (steps) this.move(steps);
    else if (key === "u") this.undo();
    else if (key === "s") this.save();
    else if (key === "n") byId("note").focus();
    else if (key === "o" && this.scan?.report) byId("report").click();
    else if (key === "a") byId("outlines").ariaPressed = !byId("picture").classList.toggle("bare");
    else return false;
    return true;
  }

  /** A scan without measurements gets none, or it would be judged unseen once a later run measured it. */
  rate(rating) {
    const { scan, ratings } = this;
    if (!scan || this.stale) return;
    if (rating && !isMeasured(scan)) {
      return this.tell(`${scan.scan} has no measurements to rate. Press j for the next.`);
    }
    this.undone = [...this.undone.slice(1 - MAX_UNDO), [scan.scan, ratings.get(scan.scan).rating]];
    ratings.set(scan.scan, { rating });
    const last = scan === this.list.shown.at(-1) ? " That was the last in this list." : "";
    this.tell(`${scan.scan}: ${rating ?? "cleared"}.${last}`);
    this.move(rating ? 1 : 0);
  }

  undo() {
    if (!this.undone.length || this.stale) return;
    const [name, rating] = this.undone.pop(), scan = this.named(name);
    this.ratings.set(name, { rating });
    this.tell(`Undone: ${name} is ${rating ?? "unrated"} again.`);
    if (this.list.shown.includes(scan)) return this.choose(scan);
    this.list.filters = {};
    this.refilter(scan);
  }

  settle(action) {
    this.ratings.withStatus("overruled").forEach(action);
    this.draw();
  }

  save() {
    const { ratings } = this;
    if (this.stale) return;
    ratings.load();
    const href = URL.createObjectURL(new Blob([sheetText(ratings)], { type: "text/tab-separated-values" }));
    element("a", { href, download: ratings.filed.name }).click();
    ratings.markSaved(ratings.withStatus("unsaved"), Date.now());
    this.draw();
  }

  tell(text) {
    byId("last").textContent = text;
  }

  draw() {
    const { ratings, scan } = this, measured = this.scans.filter(isMeasured);
    const [unsaved, saved, overruled] = ["unsaved", "saved", "overruled"].map((own) => ratings.withStatus(own).length);
    const left = measured.filter((own) => !ratings.get(own.scan).rating).length;
    const say = (id, count, textContent) => Object.assign(byId(id), { hidden: !count, textContent });
    this.list.drawRows();
    showRating(scan, scan ? ratings.get(scan.scan) : {}, this.stale);
    byId("left").textContent = `${left.toLocaleString("en")} of ${measured.length.toLocaleString("en")} left to rate`;
    say("unsaved", unsaved, `${unsaved} unsaved`);
    say("unused", unsaved + saved, `${unsaved + saved} not yet in the statistics`);
    byId("overruled").firstChild.textContent = `${counted(overruled, "rating")} differ${overruled === 1 ? "s" : ""}`;
    const shown = { overruled, stale: this.stale, "no-storage": !ratings.kept, "next-step": saved && !unsaved };
    for (const [id, holds] of Object.entries(shown)) byId(id).hidden = !holds;
    byId("save").classList.toggle("due", unsaved > 0);
    byId("undo").disabled = !this.undone.length;
  }
}
