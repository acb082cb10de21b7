// Three views of one scan, with one cursor, one zoom and one set of overlays.
import { clamp, readJson } from "dom";
import { Overlay, palette } from "overlays";
import { findCentre, paint } from "slices";
import { unpack } from "unpack";
import { View } from "view";

const MAX_ZOOM = 8, REGION_ZOOM = 3;
// A key goes to each in turn.
const PLACES = { h: ["Left-Hippocampus", "Right-Hippocampus"], e: ["ctx-lh-entorhinal", "ctx-rh-entorhinal"] };

export async function openViewer(root) {
  const described = readJson(root.querySelector("script"));
  const unpacked = Object.entries(described.layers).map(async ([name, layer]) => [name, await unpack(layer)]);
  return new Viewer(root, described, Object.fromEntries(await Promise.all(unpacked)));
}

class Viewer {
  constructor(root, { toWorld, overlays, regions }, layers) {
    Object.assign(this, { root, toWorld, regions, layers, shape: layers.head.shape });
    this.overlays = overlays.map((own) => new Overlay(own, layers[own.layer]));
    this.reset();
    const lesion = overlays.find((own) => own.first);
    this.cursor = (lesion && findCentre(layers[lesion.layer], this.shape)) ?? this.start();
    this.views = [...root.querySelectorAll(".view")].map((figure) => new View(figure, this));
    this.activate(this.views[0]);
    for (const button of root.querySelectorAll("button[data-key]")) button.onclick = () => this.key(button.dataset.key);
    for (const box of root.querySelectorAll("[type=checkbox]")) box.onchange = () => this.update({ bare: false });
    const brightness = root.querySelector(".brightness");
    brightness.oninput = () => {
      const greys = palette((value) => [...Array(3).fill(value * brightness.value), 255]);
      this.update({ head: { cut: (plane) => ({ picture: paint(layers.head, plane, greys) }) } });
    };
    brightness.oninput();
  }

  /** Off the midline, which shows little. */
  start() {
    return [0.36, 0.53, 0.55].map((share, axis) => Math.round(share * this.shape[axis]));
  }

  reset() {
    Object.assign(this, { zoom: 1, centre: this.shape.map((size) => (size - 1) / 2), marked: null });
  }

  box(key) {
    return [...this.root.querySelectorAll("[type=checkbox]")].find((own) => own.dataset.key === key);
  }

  /** From the bottom up: the head, the fills and the lines. */
  shown() {
    const on = this.bare ? [] : [...this.overlays.filter(({ key }) => this.box(key).checked), this.marked];
    return [this.head, ...on.filter(Boolean).sort((a, b) => Boolean(a.lines) - Boolean(b.lines))];
  }

  update(changes = {}) {
    Object.assign(this, changes);
    this.root.ariaBusy = "true";
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.views.forEach((view) => view.draw());
      const legend = this.shown().slice(1).flatMap((overlay) => overlay.legendItems());
      this.root.querySelector(".legend").replaceChildren(...legend);
      this.readOut();
      this.root.ariaBusy = "false";
    });
  }

  /** Labels are named even when they are off. */
  readOut(point = this.cursor) {
    const telling = this.overlays.filter(({ key, layer }) => layer === this.layers.labels || this.box(key).checked);
    this.root.querySelector(".readout").replaceChildren(...telling.flatMap((overlay) => overlay.describe(point)));
  }

  moveTo(point) {
    this.update({ cursor: point.map((at, axis) => clamp(Math.round(at), 0, this.shape[axis] - 1)) });
  }

  step(axis, slices) {
    this.moveTo(this.cursor.map((at, own) => at + slices * (own === axis)));
  }

  zoomBy(factor) {
    const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    if (zoom < 1.01) this.reset();
    this.update(zoom < 1.01 ? {} : { zoom, centre: [...this.cursor] });
  }

  activate(view) {
    this.active = view;
    for (const own of this.views) own.figure.classList.toggle("active", own === view);
  }

  enlarge(view) {
    for (const own of this.views) own.figure.classList.toggle("large", own === view && !own.figure.matches(".large"));
    this.root.scrollIntoView({ block: "nearest" });
  }

  /** Outlines a region, and says whether the scan has it. */
  goTo(region, zoom = REGION_ZOOM) {
    const values = this.regions[region], cursor = values && findCentre(this.layers.labels, this.shape, values);
    if (!cursor) return false;
    const colour = "#ffea00", lines = [{ colour, values }], legend = [[colour, "Chosen region"]];
    this.reset();
    this.update({ cursor, bare: false, marked: new Overlay({ lines, legend, region }, this.layers.labels) });
    this.zoomBy(values.length === 1 ? zoom : 1);
    return true;
  }

  /** Says whether the key means something here. */
  key(key) {
    const slices = { ArrowLeft: -1, ArrowRight: 1 }[key], factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5, 0: 0 }[key];
    if (this.box(key)) this.box(key).click();
    else if (key in PLACES) {
      const [left, right] = PLACES[key];
      (this.marked?.region === left ? [right] : [left, right]).some((region) => this.goTo(region));
    } else if (slices) this.step(this.active.axis, slices);
    else if (factor !== undefined) this.zoomBy(factor);
    else if (key === "a") this.update({ bare: !this.bare });
    else return false;
    return true;
  }
}
