// What `viewer.py` describes: lines, fills by value, or a colour scale.
import { clamp, element } from "dom";
import { meshBorder, paint, valueAt, voxelBorder } from "slices";

const channels = (colour) => [1, 3, 5].map((start) => parseInt(colour.slice(start, start + 2), 16));
const swatch = (background, className = "") => element("i", { className, style: `background: ${background}` });

export function palette(colourOf) {
  return Uint8ClampedArray.from(Array.from({ length: 256 }, (_, value) => colourOf(value) ?? [0, 0, 0, 0]).flat());
}

function onScale({ colours, ends: [low, high] }, value) {
  const place = clamp((value - low) / (high - low), 0, 0.9999) * (colours.length - 1);
  const [from, to] = colours.slice(Math.floor(place)).map(channels);
  return from.map((own, channel) => own + (place % 1) * (to[channel] - own));
}

export class Overlay {
  constructor(description, layer) {
    Object.assign(this, description, { layer });
    const { fills, scale, opacity } = description;
    this.palette = palette((value) => {
      if (value && scale) return [...onScale(scale, value * layer.step), 255 * opacity];
      if (fills?.[value - 1]?.[0]) return [...channels(fills[value - 1][0]), 255 * opacity];
    });
  }

  /** A picture, or paths with their colours. */
  cut(plane) {
    if (!this.lines) return { picture: paint(this.layer, plane, this.palette) };
    const { layer } = this;
    const border = ({ mesh, values }) =>
      mesh ? meshBorder(layer.faces, layer[mesh], plane) : voxelBorder(layer, plane, values);
    return { paths: this.lines.map((line) => [border(line), line.colour]) };
  }

  legendItems() {
    if (!this.scale) return this.legend.map(([colour, text]) => element("span", {}, swatch(colour), text));
    const { colours, ends: [low, high], unit } = this.scale;
    const ramp = swatch(`linear-gradient(to right, ${colours})`, "scale");
    return [element("span", {}, `${this.title} ${low}`, ramp, `${high} ${unit}`)];
  }

  /** What it has at a point, in words. */
  describe(point) {
    const value = this.lines ? 0 : valueAt(this.layer, ...point);
    if (!value) return [];
    if (this.scale) return [swatch("none"), `${+(value * this.layer.step).toFixed(2)} ${this.scale.unit}`];
    const [colour, text] = this.fills[value - 1];
    return [swatch(colour ?? "none"), text];
  }
}
