// The canvas: what part of the drawing it shows, and what the pointer does there.

class View {
  // A point of the drawing is shown at (x, y) + zoom * point.
  x = 0;
  y = 0;
  zoom = 1;
  chosen = null;
  matches = new Set();
  #frameRequested = false;

  constructor(canvas, root, onChoose) {
    Object.assign(this, { canvas, root, onChoose });
    new ResizeObserver(() => this.repaint()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.repaint());
    canvas.addEventListener("wheel", (event) => this.#scroll(event), { passive: false });
    this.#followPointer();
  }

  repaint() {
    layOut(this.root);
    if (this.#frameRequested) return;
    this.#frameRequested = true;
    requestAnimationFrame(() => {
      this.#frameRequested = false;
      this.paint();
    });
  }

  paint() {
    const { canvas, x, y, zoom, chosen, matches } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    context.transform(zoom, 0, 0, zoom, x, y);
    const [left, top] = this.#toDrawing(0, 0);
    const [right, bottom] = this.#toDrawing(width, height);
    const painter = new Painter(context, zoom, { chosen, matches });
    painter.paintGroup(this.root, { left, top, right, bottom });
  }

  // Shows the whole drawing or, if it must stay legible, as much of its top as it can.
  fit({ legibly = false } = {}) {
    const { width, height, boxes } = layOut(this.root);
    const { clientWidth, clientHeight } = this.canvas;
    const margin = 20;
    const [across, down] = [(clientWidth - margin) / width, (clientHeight - margin) / height];
    this.zoom = legibly
      ? Math.min(Math.max(across, 0.6), Math.max(down, 0.8), 1)
      : Math.min(across, down, 1);
    const first = boxes.reduce((a, b) => (b.y < a.y ? b : a), boxes[0]);
    const middle = width * this.zoom > clientWidth ? first.x : width / 2;
    this.x = clientWidth / 2 - middle * this.zoom;
    this.y = Math.max((clientHeight - height * this.zoom) / 2, margin / 2);
    this.repaint();
  }

  // The point (x, y) of the canvas stays where it is.
  zoomBy(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const [fixedX, fixedY] = this.#toDrawing(x, y);
    this.zoom = Math.min(Math.max(this.zoom * factor, 0.001), 4);
    this.x = x - fixedX * this.zoom;
    this.y = y - fixedY * this.zoom;
    this.repaint();
  }

  choose(item) {
    this.chosen = item;
    this.onChoose(item ?? this.root);
    this.repaint();
  }

  // Opens the groups around an item, and brings it to the middle.
  reveal(item) {
    for (let group = item.parent; group; group = group.parent) setOpen(group, true);
    this.choose(item);
    const { x, y, width } = boundsOf(item);
    this.zoom = Math.max(this.zoom, 0.8);
    this.x = this.canvas.clientWidth / 2 - (x + width / 2) * this.zoom;
    this.y = this.canvas.clientHeight / 2.5 - y * this.zoom;
  }

  // The group's heading stays under the pointer.
  toggle(group) {
    const before = boundsOf(group);
    setOpen(group, !group.open);
    this.choose(group);
    const after = boundsOf(group);
    this.x += (before.x - after.x) * this.zoom;
    this.y += (before.y - after.y) * this.zoom;
  }

  #toDrawing(x, y) {
    return [(x - this.x) / this.zoom, (y - this.y) / this.zoom];
  }

  #pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.repaint();
  }

  // A pinch on a touchpad arrives as a scroll with Ctrl.
  #scroll(event) {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : CARD.line;
    const [dx, dy] = [event.deltaX * pixels, event.deltaY * pixels];
    if (event.ctrlKey || event.metaKey) {
      this.zoomBy(Math.exp(-Math.max(-30, Math.min(dy, 30)) / 120), event.offsetX, event.offsetY);
    } else {
      this.#pan(-dx, -dy);
    }
  }

  #click(box) {
    if (box?.target) this.reveal(box.target);
    else if (box?.item.children) this.toggle(box.item);
    else this.choose(box?.item ?? null);
  }

  // A press that hardly moves is a click, and any other a drag.
  #followPointer() {
    const { canvas } = this;
    const boxUnder = (event) => boxAt(this.root, ...this.#toDrawing(event.offsetX, event.offsetY));
    let press = null;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      canvas.setPointerCapture(event.pointerId);
      press = { x: event.clientX, y: event.clientY, travelled: 0 };
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!event.isPrimary) return;
      canvas.style.cursor = press ? "grabbing" : boxUnder(event) ? "pointer" : "grab";
      if (!press) return;
      const [dx, dy] = [event.clientX - press.x, event.clientY - press.y];
      const travelled = press.travelled + Math.hypot(dx, dy);
      press = { x: event.clientX, y: event.clientY, travelled };
      this.#pan(dx, dy);
    });
    canvas.addEventListener("pointerup", (event) => {
      if (press && press.travelled < 5) this.#click(boxUnder(event));
      press = null;
    });
    canvas.addEventListener("pointercancel", () => (press = null));
  }
}
