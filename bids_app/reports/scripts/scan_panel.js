// The scan that is being rated.
import { byId, element } from "dom";
import { isMeasured } from "scan_list";

const COLOURS = { T1w: "Red: cortex\nBlue: white matter\nYellow: hippocampus", FLAIR: "Red: lesion" };
let pictured;

function showPictures(scan) {
  const box = byId("picture"), sources = byId(`pictures-${scan?.place}`);
  // While the page loads, a script is whole once something follows it.
  const waiting = scan?.pictures > 0 && !sources?.nextSibling && document.readyState === "loading";
  const say = (text) => (box.replaceChildren(text), box.classList.add("empty"));
  pictured = scan;
  if (waiting) {
    setTimeout(() => pictured === scan && showPictures(scan), 100);
    return say("Loading…");
  }
  if (!scan) return say("No scan matches these filters.");
  if (!sources) {
    return say(isMeasured(scan) ? "There is no picture." : "Nothing to rate: this scan has no measurements.");
  }
  const onerror = () =>
    pictured === scan && say("This picture is in the subject's figures folder, which is not beside this page.");
  box.replaceChildren(...sources.textContent.split(" ").map((src) => element("img", { src, onerror, alt: scan.scan })));
  const key = scan.pictures === 2 ? COLOURS[scan.kind] : isMeasured(scan) ? "" : "Red: brain mask";
  box.append(element("p", {}, key));
  box.classList.remove("empty");
}

export function showScan(scan, states) {
  byId("name").textContent = scan?.scan ?? "";
  Object.assign(byId("state"), { className: `state ${scan?.state}`, textContent: states[scan?.state], hidden: !scan });
  const thickness = scan?.thickness && `${scan.thickness.toFixed(2)} mm`,
    score = scan?.score && `quality ${Math.round(scan.score)}`;
  byId("facts").textContent = [scan?.site, scan?.group, score, thickness].filter(Boolean).join(" · ");
  byId("reason").textContent = [scan?.finding, scan?.reason, scan?.odd].filter(Boolean).join(" ");
  Object.assign(byId("report"), { href: scan?.report ?? "", hidden: !scan?.report });
  if (scan !== pictured || !scan) showPictures(scan);
}

export function showRating(scan, { rating, note = "" }, locked) {
  for (const button of document.querySelectorAll("[data-rating]")) {
    button.ariaPressed = button.dataset.rating === rating;
    button.disabled = locked || !scan || !isMeasured(scan);
  }
  const field = byId("note");
  field.disabled = locked || !scan;
  if (field.value !== note) field.value = note;
}
