// The layers that `layers.py` packed. A volume's last axis runs fastest.
import { element } from "dom";

async function inflate(text) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = characters.charCodeAt(place);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** Three rows of signed integers. */
async function integers(text) {
  const bytes = await inflate(text), count = bytes.length / 3, values = new Int32Array(count);
  for (let place = 0; place < count; place++) {
    const value = bytes[place] | (bytes[count + place] << 8) | (bytes[2 * count + place] << 16);
    values[place] = (value >>> 1) ^ -(value & 1);
  }
  return [0, 1, 2].map((row) => values.subarray((row * count) / 3, ((row + 1) * count) / 3));
}

function accumulate(values) {
  for (let place = 1; place < values.length; place++) values[place] += values[place - 1];
}

function add(values, others) {
  for (let place = 0; place < values.length; place++) values[place] += others[place];
}

async function mesh(layer) {
  const [faces, white, pial] = await Promise.all([layer.faces, layer.white, layer.pial].map(integers));
  [faces[0], ...white].forEach(accumulate);
  add(faces[1], faces[0]);
  add(faces[2], faces[1]);
  pial.forEach((row, axis) => add(row, white[axis]));
  const inHead = ([x, y, z]) =>
    layer.matrix.map(([a, b, c, d]) => new Float32Array(x.length).map((_, n) => a * x[n] + b * y[n] + c * z[n] + d));
  return { faces, white: inHead(white), pial: inHead(pial) };
}

async function greys({ picture, columns, shape: [slices, height, width] }) {
  const image = element("img");
  await new Promise((onload, onerror) =>
    Object.assign(image, { onload, onerror, src: `data:image/webp;base64,${picture}` })
  );
  const canvas = element("canvas", { width: image.width, height: image.height });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.drawImage(image, 0, 0);
  const pixels = context.getImageData(0, 0, image.width, image.height).data;
  const voxels = new Uint8Array(slices * height * width);
  for (let slice = 0, place = 0; slice < slices; slice++) {
    for (let row = 0; row < height; row++) {
      const start = ((Math.floor(slice / columns) * height + row) * columns + (slice % columns)) * width;
      for (let column = 0; column < width; column++) voxels[place++] = pixels[4 * (start + column)];
    }
  }
  return voxels;
}

export async function unpack(layer) {
  if (layer.faces) return mesh(layer);
  const { shape, matrix, step } = layer;
  return { shape, matrix, step, voxels: await (layer.picture ? greys(layer) : inflate(layer.voxels)) };
}
