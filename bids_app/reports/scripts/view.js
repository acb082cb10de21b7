// One plane of a viewer: its canvas, caption, slider and mouse.
import { Plane } from "slices";

const DRAG_PIXELS = 4, SCROLL_PAUSE_MS = 400, WHEEL_PIXELS = 40, MIDLINE_MM = 4;
let scrolledAt = -Infinity; // a wheel that was moving the page goes on doing so
addEventListener("scroll", (event) => (scrolledAt = event.timeStamp));

export class View {
  constructor(figure, viewer) {
    Object.assign(this, { figure, viewer, axis: +figure.dataset.axis, cuts: new Map(), wheeled: 0 });
    this.canvas = figure.querySelector("canvas");
    this.slider = figure.querySelector("input");
    this.slider.max = viewer.shape[this.axis] - 1;
    this.slider.oninput = () => viewer.step(this.axis, this.slider.value - viewer.cursor[this.axis]);
    figure.querySelector(".enlarge").onclick = this.canvas.ondblclick = () => viewer.enlarge(this);
    figure.onpointerenter = () => viewer.activate(this);
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.canvas.onpointerdown = (event) => this.press(event);
    this.canvas.onpointermove = (event) => this.move(event);
    this.canvas.onpointerup = (event) => this.release(event);
    this.canvas.onpointerleave = () => viewer.readOut();
    new ResizeObserver(() => viewer.update()).observe(this.canvas);
  }

  wheel(event) {
    if (!event.ctrlKey && event.timeStamp - scrolledAt < SCROLL_PAUSE_MS) return;
    event.preventDefault();
    this.wheeled += event.deltaY * (event.deltaMode ? WHEEL_PIXELS : 1);
    if (Math.abs(this.wheeled) < WHEEL_PIXELS) return;
    const direction = -Math.sign(this.wheeled);
    this.wheeled = 0;
    if (event.ctrlKey) this.viewer.zoomBy(1.15 ** direction);
    else this.viewer.step(this.axis, direction * (event.shiftKey ? 5 : 1));
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.drag = { x: event.offsetX, y: event.offsetY, moved: false };
  }

  move(event) {
    const { drag, viewer, plane, scale } = this, { offsetX: x, offsetY: y } = event;
    if (!drag || !event.buttons) return viewer.readOut(this.pointAt(event));
    drag.moved ||= Math.hypot(x - drag.x, y - drag.y) > DRAG_PIXELS;
    if (!drag.moved) return;
    if (viewer.zoom === 1) return viewer.moveTo(this.pointAt(event));
    viewer.centre[plane.across] -= (x - drag.x) / scale;
    viewer.centre[plane.up] += (y - drag.y) / scale;
    Object.assign(drag, { x, y });
    viewer.update();
  }

  release(event) {
    if (this.drag && !this.drag.moved) this.viewer.moveTo(this.pointAt(event));
    this.drag = null;
  }

  pointAt({ offsetX, offsetY }) {
    return this.plane.toHead((offsetX - this.origin[0]) / this.scale, (offsetY - this.origin[1]) / this.scale);
  }

  draw() {
    const { canvas, viewer, axis } = this, { clientWidth: width, clientHeight: height } = canvas;
    if (this.plane?.index !== viewer.cursor[axis]) {
      this.plane = new Plane(viewer.shape, axis, viewer.cursor[axis]);
      this.cuts.clear();
    }
    const { plane } = this, context = canvas.getContext("2d");
    const scale = (this.scale = viewer.zoom * Math.min(width / plane.width, height / plane.height));
    const [x, y] = plane.toSlice(viewer.centre);
    this.origin = [width / 2 - x * scale, height / 2 - y * scale];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    context.scale(devicePixelRatio, devicePixelRatio);
    context.transform(scale, 0, 0, scale, ...this.origin);
    context.lineWidth = Math.min(0.9 + scale / 15, 1.8) / scale;
    viewer.shown().forEach((overlay, place) => {
      if (!this.cuts.has(overlay)) this.cuts.set(overlay, overlay.cut(plane));
      const { picture, paths = [] } = this.cuts.get(overlay);
      context.imageSmoothingEnabled = place === 0; // the head, but no label
      if (picture) context.drawImage(picture, 0, 0);
      for (const [path, colour] of paths) Object.assign(context, { strokeStyle: colour }).stroke(path);
    });
    this.drawCross(context, ...plane.toSlice(viewer.cursor));
    this.slider.value = plane.index;
    this.figure.querySelector("figcaption").textContent = this.caption();
  }

  /** With a gap, so that it hides nothing. */
  drawCross(context, x, y) {
    const [near, far] = [14 / this.scale, 28 / this.scale];
    for (const [across, down] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      context.moveTo(x + across * near, y + down * near);
      context.lineTo(x + across * far, y + down * far);
    }
    Object.assign(context, { strokeStyle: "#00e676" }).stroke();
  }

  caption() {
    const { viewer, axis, plane } = this, [a, b, c, d] = viewer.toWorld[axis];
    const [x, y, z] = viewer.cursor, mm = Math.round(a * x + b * y + c * z + d) + 0;
    const aside = plane.index - (viewer.shape[0] - 1) / 2;
    const side = axis ? "" : Math.abs(aside) < MIDLINE_MM ? ", midline" : aside < 0 ? ", left side" : ", right side";
    const position = `${"xyz"[axis]} = ${String(mm).replace("-", "−")} mm`;
    return `${this.figure.dataset.plane}${side} · ${position} · ${plane.index + 1}/${viewer.shape[axis]}`;
  }
}
