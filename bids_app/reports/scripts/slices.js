// Cutting layers with a plane. Points are in the head's voxels; a slice's pixels count from its top left.
import { element } from "dom";

export class Plane {
  constructor(shape, axis, index) {
    [this.across, this.up] = [0, 1, 2].filter((other) => other !== axis);
    Object.assign(this, { axis, index, width: shape[this.across], height: shape[this.up] });
  }

  toSlice(point) {
    return [point[this.across] + 0.5, this.height - 0.5 - point[this.up]];
  }

  toHead(x, y) {
    const point = [];
    [point[this.axis], point[this.across], point[this.up]] = [this.index, x - 0.5, this.height - 0.5 - y];
    return point;
  }
}

/** That of the layer's nearest voxel. */
export function valueAt({ matrix, shape, voxels }, x, y, z) {
  let place = 0;
  for (let axis = 0; axis < 3; axis++) {
    const row = matrix[axis], at = Math.floor(row[0] * x + row[1] * y + row[2] * z + row[3] + 0.501);
    if (at < 0 || at >= shape[axis]) return 0;
    place = place * shape[axis] + at;
  }
  return voxels[place];
}

function sample(layer, plane) {
  const { width, height, across, up } = plane, values = new Uint8Array(width * height), point = plane.toHead(0, 0);
  for (let row = 0; row < height; row++) {
    for (let column = 0; column < width; column++) {
      point[across] = column;
      point[up] = height - 1 - row;
      values[row * width + column] = valueAt(layer, point[0], point[1], point[2]);
    }
  }
  return values;
}

/** A canvas. `palette` has four bytes for each value. */
export function paint(layer, plane, palette) {
  const colours = new Uint32Array(palette.buffer),
    pixels = new Uint32Array(sample(layer, plane)).map((own) => colours[own]);
  const canvas = element("canvas", { width: plane.width, height: plane.height });
  canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(pixels.buffer), plane.width), 0, 0);
  return canvas;
}

/** The edges of the voxels with these values, or with any. */
export function voxelBorder(layer, plane, values) {
  const { width, height } = plane, wanted = new Set(values), path = new Path2D();
  const inside = sample(layer, plane).map((value) => (values ? wanted.has(value) : value > 0));
  const at = (x, y) => x >= 0 && y >= 0 && x < width && y < height && inside[y * width + x] > 0;
  const edge = (x, y, toX, toY) => (path.moveTo(x, y), path.lineTo(toX, toY));
  for (let y = 0; y <= height; y++) {
    for (let x = 0; x <= width; x++) {
      if (at(x, y) !== at(x - 1, y)) edge(x, y, x, y + 1);
      if (at(x, y) !== at(x, y - 1)) edge(x, y, x + 1, y);
    }
  }
  return path;
}

/** Where the plane cuts each face. */
export function meshBorder([first, second, third], points, plane) {
  const depth = points[plane.axis], level = plane.index, path = new Path2D();
  const crossing = (from, to) => {
    const share = (level - depth[from]) / (depth[to] - depth[from]);
    return plane.toSlice(points.map((own) => own[from] + share * (own[to] - own[from])));
  };
  for (let face = 0; face < first.length; face++) {
    const a = first[face], b = second[face], c = third[face];
    const side = depth[a] > level, withB = side === depth[b] > level, withC = side === depth[c] > level;
    if (withB && withC) continue;
    path.moveTo(...(withB ? crossing(b, c) : crossing(a, b)));
    path.lineTo(...(withC ? crossing(b, c) : crossing(a, c)));
  }
  return path;
}

/** The voxel of the head with one of these values, or with any, that is nearest to their centre. */
export function findCentre(layer, shape, values) {
  const wanted = new Uint8Array(256).map((_, value) => (values ? values.includes(value) : value > 0));
  for (const step of [2, 1]) {
    const points = [], sum = [0, 0, 0];
    for (let x = 0; x < shape[0]; x += step) {
      for (let y = 0; y < shape[1]; y += step) {
        for (let z = 0; z < shape[2]; z += step) if (wanted[valueAt(layer, x, y, z)]) points.push([x, y, z]);
      }
    }
    for (const point of points) point.forEach((at, axis) => (sum[axis] += at / points.length));
    const distance = ([x, y, z]) => Math.hypot(x - sum[0], y - sum[1], z - sum[2]);
    if (points.length) return points.reduce((best, point) => (distance(point) < distance(best) ? point : best));
  }
  return null;
}
