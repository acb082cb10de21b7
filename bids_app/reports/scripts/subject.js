// A subject's page.
import { byId, element, onKey, readJson, shareOnScreen } from "dom";
import { setUpTables } from "tables";
import { openViewer } from "viewer";

const viewers = [];

function showCentiles(centiles) {
  for (const cell of document.querySelectorAll("[data-centile]")) {
    const centile = centiles[cell.dataset.centile];
    if (centile === undefined) continue;
    cell.textContent = centile < 1 ? "<1" : centile > 99 ? ">99" : Math.round(centile);
    cell.classList.toggle("extreme", centile < 5 || centile > 95);
    cell.closest(".table, .key").classList.add("normed");
    byId("norms").hidden = false;
  }
}

async function open(root) {
  try {
    const viewer = await openViewer(root);
    viewers.push(viewer);
    root.closest("section").onclick = ({ target }) => {
      const region = target.closest("tr")?.dataset.region;
      if (region && !getSelection().toString() && viewer.goTo(region, 2)) root.scrollIntoView({ block: "nearest" });
    };
  } catch (error) {
    const text = `The viewer needs a browser from 2024 or later, and whole files in figures/. (${error})`;
    root.replaceWith(element("p", { className: "message error" }, text));
  }
}

showCentiles(readJson(byId("centiles")));
setUpTables();
onKey((key, event) => {
  const link = document.querySelector(`[rel=${{ n: "next", p: "prev" }[key]}]`);
  if (link) return event.repeat || link.click();
  if (event.target.matches("[type=range]") && key.startsWith("Arrow")) return false;
  // The viewer that is most in sight. With none, a key that goes to a place also goes to the first that has places.
  const [viewer] = viewers.toSorted((a, b) => shareOnScreen(b.root) - shareOnScreen(a.root));
  if (!"he".includes(key)) return viewer && shareOnScreen(viewer.root) > 0 && viewer.key(key);
  const labelled = [viewer, ...viewers].find((own) => own?.layers.labels);
  labelled?.root.scrollIntoView({ block: "nearest" });
  return labelled?.key(key);
});

async function openAll() {
  const roots = [...document.querySelectorAll(".viewer")];
  const asked = ({ parentNode }) => `#${parentNode.id}` === decodeURIComponent(location.hash);
  for (const root of roots.toSorted((a, b) => asked(b) - asked(a))) await open(root);
}
openAll();
