// What every script needs of the page. Text is only ever set as text.

export const byId = (id) => document.getElementById(id);
export const readJson = (script) => JSON.parse(script.textContent);
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
export const collator = new Intl.Collator("en", { numeric: true });
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** The share of a node that is on the screen, or of the screen that it fills. */
export function shareOnScreen(node) {
  const { top, bottom, height } = node.getBoundingClientRect();
  return height && Math.max(Math.min(bottom, innerHeight) - Math.max(top, 0), 0) / Math.min(height, innerHeight);
}

/** Calls `handle` for each key that is meant neither for a field nor for the browser. It says if it used the key. */
export function onKey(handle) {
  document.addEventListener("keydown", (event) => {
    const typing = event.target.matches("select, [type=text], [type=search]");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
    if (handle(event.key.length === 1 ? event.key.toLowerCase() : event.key, event)) event.preventDefault();
  });
}
