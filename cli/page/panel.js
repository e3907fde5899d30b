// The side panel: search, and the details of an item. Names enter the page only as text nodes.

const MOST_LISTED = 200;

function element(tag, ...content) {
  const node = document.createElement(tag);
  node.append(...content);
  return node;
}

// A line of a list. `item` is where a click on it leads.
function entryOfValue(value, item = value.producer ?? value.users[0]) {
  const standing = standingOf(value);
  const notes = [value.type, holdsArray(value) ? standing : value.producer.op, value.role];
  // The model's own results keep the names that its author gave them.
  const text = value.role ? value.name : (value.path ?? value.name);
  if (text !== value.name) notes.push(value.name);
  const note = notes.filter(Boolean).join(", ") + (value.content ? ` = ${value.content}` : "");
  return { text, note, item, standing };
}

function entryOfItem(item) {
  const note = item.children ? `${item.kind} of ${counted(item.opCount, "op")}` : item.op;
  const text = item.kind === "region" ? item.label : item.name;
  return { text, note: note ?? item.kind, item };
}

class Panel {
  constructor(root, values, onPick) {
    this.onPick = onPick;
    const groups = root.all().filter((item) => item.children && item.parent);
    const drawn = values.filter((value) => value?.producer || value?.users.length);
    this.index = [...groups.map(entryOfItem), ...drawn.map((value) => entryOfValue(value))];
    for (const entry of this.index) entry.key = `${entry.text} ${entry.note}`.toLowerCase();
  }

  #list(entries) {
    const buttons = entries.slice(0, MOST_LISTED).map(({ text, note, item, standing = "" }) => {
      const button = element("button", text, element("small", note));
      button.className = standing;
      button.addEventListener("click", () => this.onPick(item));
      return button;
    });
    const more = entries.length - MOST_LISTED;
    return more > 0 ? [...buttons, element("small", `and ${more} more`)] : buttons;
  }

  // Lists what has every word of the query in its name, type or op, and returns those items.
  search(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = ({ key }) => words.length && words.every((word) => key.includes(word));
    const found = this.index.filter(matches);
    const heading = words.length ? [element("h3", `${found.length} found`)] : [];
    document.getElementById("matches").replaceChildren(...heading, ...this.#list(found));
    return found.map((entry) => entry.item);
  }

  describe(item) {
    const section = (title, entries) =>
      entries.length ? [element("h3", title), ...this.#list(entries)] : [];
    const entries = (values) => values.map((value) => entryOfValue(value));
    const isRoot = !item.parent;
    const inputs = isRoot
      ? item.children.filter((child) => child.kind === "input").map((child) => child.outputs[0])
      : item.inputs.filter((value) => !holdsArray(value));
    const held = (standing) =>
      item.inputs
        .filter((value) => standingOf(value) === standing)
        .map((value) => entryOfValue(value, value.users.find((user) => item.contains(user))));
    const users = new Set(item.outputs.flatMap((value) => value.users));
    const summary = item.children
      ? `${counted(item.opCount, "op")}, ${counted(item.trainableSize, "trainable parameter")}`
      : (item.attributes ?? "");

    const details = document.getElementById("details");
    details.replaceChildren(
      element("h2", isRoot ? "" : (item.op ?? entryOfItem(item).text)),
      element("p", summary),
      ...section("Inputs", entries(inputs)),
      ...section("Results", entries(item.outputs)),
      ...section("Used by", [...users].filter((user) => !item.contains(user)).map(entryOfItem)),
      ...section("Trainable weights", held("trainable")),
      ...section("Frozen weights", held("frozen")),
      ...section("Constants", isRoot ? [] : held("constant")),
    );
    details.scrollTop = 0;
  }
}
