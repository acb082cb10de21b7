// The ratings as a TSV file: every row and column of the file that the statistics used, with this browser's edits.

function cell(text, formula) {
  const inert = formula.test(text) ? `'${text}` : text; // or a spreadsheet would run it
  return /["\t\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

export function sheetText(ratings) {
  const { columns, rows: filed, formula } = ratings.filed, rows = new Map(filed);
  const changed = [...ratings.withStatus("unsaved", "saved"), ...Object.keys(ratings.filed.elsewhere)];
  for (const scan of changed.sort()) {
    const { rating, note } = ratings.get(scan);
    // An empty cell would leave the scan to its person's row, or to an earlier download.
    const cleared = ratings.edits.get(scan)?.known.some(Boolean) ? "unrated" : "";
    const cells = { rating: rating ?? cleared, note: note.trim() };
    if (!rows.has(scan) && !cells.rating && !cells.note) continue;
    const [first, ...others] = rows.get(scan) ?? [{ scan }];
    rows.set(scan, [{ ...first, ...cells }, ...others.map((row) => ({ ...row, rating: cells.rating }))]);
  }
  const pattern = new RegExp(`^(?:${formula})`);
  const lines = [...rows.values()].flat().map((row) =>
    columns.map(([name]) => Object.hasOwn(row, name) ? row[name] : "")
  );
  return [columns.map(([, heading]) => heading), ...lines]
    .map((line) => `${line.map((text) => cell(text, pattern)).join("\t")}\n`).join("");
}
