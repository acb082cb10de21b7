// Searching and sorting the tables that the page already holds.
import { collator, counted } from "dom";

const words = (text) => text.toLowerCase().split(/[^\p{L}\p{N}]+/u).filter(Boolean);

function search(rows, input, output) {
  const known = rows.map((row) => {
    const cells = [...row.querySelectorAll(".text")].map((cell) => cell.textContent);
    return ` ${words([row.dataset.words, ...cells].join(" ")).join(" ")} `;
  });
  input.oninput = () => {
    // A word must begin one of the row's, with or without a plural's s. A whole word is preferred: site1 is not site10.
    const wanted = words(input.value).filter((word) => !["of", "the"].includes(word)).map((word) => {
      const forms = [...(/\d$/.test(word) ? [` ${word} `] : []), ` ${word}`, ` ${word.replace(/s$/, "")}`];
      return forms.find((form) => known.some((text) => text.includes(form))) ?? word;
    });
    rows.forEach((row, place) => (row.hidden = !wanted.every((word) => known[place].includes(word))));
    const shown = rows.filter((row) => !row.hidden).length;
    output.value = `${wanted.length ? `${shown} of ` : ""}${counted(rows.length, "row")}`;
  };
  input.oninput();
}

function valueOf(cell) {
  if (cell.matches(".text")) return cell.textContent || null;
  const value = parseFloat(cell.textContent.replace("−", "-").replace(/[,<>]/g, ""));
  return Number.isNaN(value) ? null : value;
}

/** Up, then down, then as it was. Rows without a value stay last. */
function sortBy(header, rows, body) {
  const order = { ascending: "descending", descending: null, none: "ascending" }[header.ariaSort ?? "none"];
  for (const other of header.parentNode.cells) other.ariaSort = other === header ? order : null;
  const direction = { ascending: 1, descending: -1 }[order];
  const keyed = rows.map((row) => [valueOf(row.cells[header.cellIndex]), row]);
  if (direction) {
    keyed.sort(([a], [b]) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
    });
  }
  body.replaceChildren(...keyed.map(([, row]) => row));
  body.closest(".scroll").scrollTop = 0;
}

export function setUpTables() {
  for (const table of document.querySelectorAll(".table")) {
    const body = table.querySelector("tbody"), rows = [...body.rows], input = table.querySelector("input");
    if (input) search(rows, input, table.querySelector("output"));
    for (const button of table.querySelectorAll("th button")) {
      button.onclick = () => sortBy(button.parentNode, rows, body);
    }
  }
  addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((own) => (own.open = true)));
}
