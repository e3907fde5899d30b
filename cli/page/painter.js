// Paints one frame. Only what lies in the window is painted, and text only where it could be read.

const SMALLEST_LEGIBLE_ZOOM = 0.3;

class Painter {
  // `marks` has the `chosen` item, and the set of the items that have `matches` in them.
  constructor(context, zoom, marks) {
    Object.assign(this, { context, zoom }, marks);
    this.feeders = new Set(this.chosen?.inputs.map((value) => value.producer));
    this.style = getComputedStyle(document.body);
  }

  colour(name) {
    return this.style.getPropertyValue(`--${name}`);
  }

  // `clip` is the window, from the group's top left corner.
  paintGroup(group, clip) {
    const { context } = this;
    const { segments, boxes, heading } = group.layout;
    const shown = segments.filter(
      ({ from, to }) => to.vertex.y >= clip.top && from.vertex.y <= clip.bottom,
    );
    this.paintEdges(shown, "edge", 1.2);
    if (this.chosen) {
      const chosen = shown.filter((segment) => this.touchesChosen(segment, group));
      this.paintEdges(chosen, "chosen", 2);
    }
    if (group.parent) this.paintHeading(heading, group.kind);

    for (const box of boxes) {
      const { y, width, height, item } = box;
      const x = box.x - width / 2;
      if (x > clip.right || x + width < clip.left || y > clip.bottom || y + height < clip.top) {
        continue;
      }
      context.save();
      context.translate(x, y);
      this.paintBox(box);
      if (item?.open) {
        const { left, top, right, bottom } = clip;
        const inner = { left: left - x, right: right - x, top: top - y, bottom: bottom - y };
        this.paintGroup(item, inner);
      } else {
        this.paintText(item ? item.layout : box);
      }
      context.restore();
    }
  }

  touchesChosen({ trunk, first, last }, group) {
    const { chosen } = this;
    if (chosen.contains(group)) return false;
    if (trunk.producers.some((producer) => chosen.contains(producer))) return true;
    const leadsThere = ({ item }) => (item ? item.contains(chosen) : !group.contains(chosen));
    return (
      trunk.producers.some((producer) => this.feeders.has(producer)) &&
      trunk.to.slice(first, last + 1).some(leadsThere)
    );
  }

  // An edge drops to the foot of its row and only then swings across, so it passes no box.
  paintEdges(segments, colour, thickness) {
    const { context } = this;
    const heads = new Path2D();
    context.beginPath();
    for (const { from, to } of segments) {
      const [x0, y0] = [from.vertex.x + from.offset, from.vertex.rowBottom];
      const [x1, y1] = [to.vertex.x + to.offset, to.vertex.y];
      const hasHead = to.vertex.width > 0 && !to.item?.open;
      const end = hasHead ? y1 - 6 : y1;
      context.moveTo(x0, from.vertex.y + from.vertex.height);
      context.lineTo(x0, y0);
      context.bezierCurveTo(x0, (y0 + end) / 2, x1, (y0 + end) / 2, x1, end);
      if (!hasHead || this.zoom < SMALLEST_LEGIBLE_ZOOM) continue;
      heads.moveTo(x1, y1);
      heads.lineTo(x1 - 3.5, end);
      heads.lineTo(x1 + 3.5, end);
    }
    context.strokeStyle = context.fillStyle = this.colour(colour);
    context.lineWidth = Math.max(thickness, 0.6 / this.zoom);
    context.stroke();
    context.fill(heads);
  }

  fillOf(item) {
    if (!item) return "paper";
    if (item.children) return item.kind;
    if (item.outputs.some((value) => value.role)) return "output";
    return item.kind === "input" || item.kind === "parameter" ? "input" : "op";
  }

  paintBox({ item, width, height }) {
    const { context } = this;
    const marked = item && (item === this.chosen || (this.matches.has(item) && !item.open));
    context.beginPath();
    context.roundRect(0, 0, width, height, item ? 6 : height / 2);
    context.fillStyle = this.colour(this.fillOf(item));
    context.globalAlpha = item?.open ? 0.35 : 1;
    context.fill();
    context.globalAlpha = 1;
    context.strokeStyle = this.colour(marked ? "chosen" : "edge");
    context.lineWidth = Math.max(item === this.chosen ? 2.5 : 1, (marked ? 1.5 : 0.6) / this.zoom);
    context.setLineDash(!item || item.kind === "region" ? [5, 3] : []);
    context.stroke();
    context.setLineDash([]);
  }

  // On a tab of its own, over any edge that enters the group there.
  paintHeading(card, colour) {
    const { context } = this;
    context.beginPath();
    context.roundRect(1.5, 1.5, card.width - 3, card.height - 3, 5);
    context.fillStyle = this.colour(colour);
    context.fill();
    this.paintText(card);
  }

  paintText({ lines }) {
    if (this.zoom < SMALLEST_LEGIBLE_ZOOM) return;
    const { context } = this;
    context.textBaseline = "middle";
    lines.forEach((spans, i) => {
      let x = CARD.padX;
      for (const { text, colour = "ink", bold } of spans) {
        const width = text.length * CARD.letter;
        context.font = (bold ? "bold " : "") + CARD.font;
        context.fillStyle = this.colour(colour);
        context.fillText(text, x, CARD.padY + (i + 0.5) * CARD.line + 0.5, width);
        x += width;
      }
    });
  }
}
