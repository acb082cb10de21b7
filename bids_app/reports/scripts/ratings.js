// The ratings and notes made in this browser, beside those of the file that the statistics used.
//
// Each scan has a key of its own in localStorage, so that no tab can erase another's work. An edit has its `rating`
// and `time`; a `note`, if that was changed; when it was first `saved`; and the ratings that it is `known` to replace,
// filed or saved. `replacedSave` is when the last of those was saved.

const PREFIX = `bids_app rating ${location.pathname} `;
const FORMER_KEY = `bids_app ratings ${location.pathname}`; // before 0.4.0, one for all scans

export class Ratings {
  constructor(filed) {
    Object.assign(this, { filed, edits: new Map(), kept: true });
    this.withStorage(() => {
      for (const [scan, { rating, replaced }] of Object.entries(JSON.parse(localStorage.getItem(FORMER_KEY)) ?? {})) {
        const edit = { rating, time: 0, known: [replaced] };
        if (localStorage.getItem(PREFIX + scan) === null) localStorage.setItem(PREFIX + scan, JSON.stringify(edit));
      }
      localStorage.removeItem(FORMER_KEY);
    });
    this.load();
    // An edit that the file has is saved, however it got there.
    this.markSaved([...this.edits.keys()].filter((scan) => this.isFiled(scan)), filed.modified - 1);
  }

  withStorage(action) {
    try {
      action();
    } catch {
      this.kept = false;
    }
  }

  /** Takes up what other tabs have done. */
  load() {
    if (!this.kept) return;
    this.withStorage(() => {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
      this.edits = new Map(keys.map((key) => [key.slice(PREFIX.length), JSON.parse(localStorage.getItem(key))]));
    });
  }

  store(scan, edit) {
    if (edit) this.edits.set(scan, edit);
    else this.edits.delete(scan);
    const key = PREFIX + scan;
    this.withStorage(() => edit ? localStorage.setItem(key, JSON.stringify(edit)) : localStorage.removeItem(key));
  }

  inFile(scan) {
    return { rating: this.filed.ratings[scan] ?? null, note: this.filed.notes[scan] ?? "" };
  }

  inBrowser(scan) {
    const { rating, note = this.inFile(scan).note } = this.edits.get(scan);
    return { rating, note };
  }

  isFiled(scan) {
    const edit = this.inBrowser(scan), { rating, note } = this.inFile(scan);
    return edit.rating === rating && edit.note.trim() === note;
  }

  /** The file has a rating that the edit never saw, whatever its date; or it is later, and has dropped one. */
  isOverruled(scan) {
    const { rating, saved, time, known } = this.edits.get(scan), filed = this.inFile(scan).rating;
    const unseen = filed !== rating && !known.includes(filed);
    return (unseen && filed !== null) || (this.filed.modified > (saved ?? time) && (unseen || saved !== undefined));
  }

  /** What holds now. `status` is unsaved, saved or overruled, unless the file has just that. */
  get(scan) {
    const edit = this.edits.get(scan);
    if (!edit) return this.inFile(scan);
    const browser = this.inBrowser(scan);
    if (this.isFiled(scan)) return { ...browser, status: this.undoesASave(edit) ? "unsaved" : undefined };
    if (this.isOverruled(scan)) return { ...this.inFile(scan), status: "overruled", browser };
    return { ...browser, status: edit.saved === undefined ? "unsaved" : "saved" };
  }

  /** Whether a download that is newer than the file has something else. */
  undoesASave({ saved, replacedSave }) {
    return saved === undefined && replacedSave > this.filed.modified;
  }

  set(scan, changes) {
    const { rating, status } = this.get(scan);
    const earlier = ["unsaved", "saved"].includes(status) ? this.edits.get(scan) : { known: [] };
    const known = new Set([this.inFile(scan).rating, ...earlier.known, ...(status === "saved" ? [rating] : [])]);
    const replacedSave = earlier.saved ?? earlier.replacedSave;
    this.store(scan, { rating, note: earlier.note, ...changes, time: Date.now(), known: [...known], replacedSave });
  }

  withStatus(...statuses) {
    return [...this.edits.keys()].filter((scan) => statuses.includes(this.get(scan).status));
  }

  markSaved(scans, time) {
    for (const scan of scans) {
      const edit = this.edits.get(scan);
      if (edit.saved === undefined && edit.time <= time) this.store(scan, { ...edit, saved: time });
    }
  }
}
