// What is written on an item. The font has a fixed width, so that nothing needs to be measured.

const CARD = { font: "12px monospace", letter: 7.25, line: 16, padX: 9, padY: 5 };
const LONGEST_TEXT = 44;
const MOST_HELD_LINES = 4;

function shortened(text) {
  return text.length > LONGEST_TEXT ? `…${text.slice(1 - LONGEST_TEXT)}` : text;
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// The name of a colour, and also a word for the reader.
function standingOf(value) {
  if (value.kind !== "variable") return value.kind;
  return value.trainable ? "trainable" : "frozen";
}

function heldLine(value) {
  const colour = standingOf(value);
  const mark = { trainable: "●", frozen: "○", constant: "◇" }[colour];
  const shape = value.type.slice(value.type.indexOf("["));
  const text = value.content ?? `${shortened(value.path ?? value.name)} ${shape}`;
  return [{ text: `${mark} ${value.content ? shortened(text) : text}`, colour }];
}

function groupLines(group) {
  const size = group.trainableSize ? `, ${compact.format(group.trainableSize)} trainable` : "";
  const title = [{ text: `${group.open ? "▾" : "▸"} ${shortened(group.label)}`, bold: true }];
  if (group.open) return [title];
  const { outputs } = group;
  const result = outputs.length === 1 ? outputs[0].type : counted(outputs.length, "result");
  return [
    title,
    [{ text: counted(group.opCount, "op") + size, colour: "faint" }],
    [{ text: shortened(result) }],
  ];
}

function leafLines(leaf) {
  const title = [{ text: shortened(leaf.op ?? leaf.label), bold: true }];
  // A name that only repeats the op, like "matmul_3" or PyTorch's "MatMul_output_0", is left out.
  const label = leaf.label.replace(/_output_0$/, "");
  if (leaf.op && label.replace(/_\d+$/, "").toLowerCase() !== leaf.op) {
    title.push({ text: ` ${shortened(label)}`, colour: "faint" });
  }
  const lines = [title];
  if (leaf.outputs.length) {
    const more = leaf.outputs.length > 1 ? ` +${leaf.outputs.length - 1}` : "";
    lines.push([{ text: shortened(leaf.outputs[0].type) + more }]);
  }
  const held = leaf.inputs.filter(holdsArray);
  lines.push(...held.slice(0, MOST_HELD_LINES).map(heldLine));
  if (held.length > MOST_HELD_LINES) {
    lines.push([{ text: `and ${held.length - MOST_HELD_LINES} more`, colour: "faint" }]);
  }
  return lines;
}

// Each line is a list of spans.
function cardWith(lines) {
  const lengths = lines.map((spans) => spans.reduce((sum, span) => sum + span.text.length, 0));
  const width = Math.max(...lengths) * CARD.letter + 2 * CARD.padX;
  return { lines, width, height: lines.length * CARD.line + 2 * CARD.padY };
}

const cardOf = (item) => cardWith(item.children ? groupLines(item) : leafLines(item));

// For one end of an edge that is not drawn.
const linkCard = (arrow, item) =>
  cardWith([[{ text: `${arrow} ${shortened(item.name || item.label)}`, colour: "faint" }]]);
