// Lays out each open group on its own, in rows from top to bottom, after Sugiyama: rank the
// vertices, split edges at each row, order the rows, and place them.
//
// A vertex is a child of the group, a port on its border, a bend of an edge, or a link. Links stand
// for the two ends of an edge that runs backwards or very far. They keep the number of bends in
// proportion to the number of edges.

const GAP = { boxes: 22, wires: 12, rows: 30, border: 14 };
const LONGEST_EDGE = 40; // In rows.
const MOST_LINKS = 8; // Into one box. The panel lists all of its inputs.

class Vertex {
  x = 0; // Of its middle.
  y = 0; // Of its top.
  rank = 0;
  // The segments that end and start here.
  above = [];
  below = [];

  constructor(fields = {}) {
    Object.assign(this, { width: 0, height: 0 }, fields);
  }
}

// The edges that leave one point share their bends, as a trunk with branches. Between closed
// groups, one edge stands for all.
function gatherTrunks(group, vertexOf) {
  const trunks = new Map();
  const ports = new Map();
  const endAt = (item, producer) => {
    if (!item) ports.set(producer, new Vertex());
    const vertex = item ? vertexOf.get(item) : ports.get(producer);
    const offset = item?.open ? item.layout.ports.get(producer).x - vertex.width / 2 : 0;
    return { vertex, offset, item };
  };
  for (const { producer, from, to } of group.nets.values()) {
    const key = from && !from.open ? from : producer;
    if (!trunks.has(key)) trunks.set(key, { from: endAt(from, producer), producers: [], to: [] });
    const trunk = trunks.get(key);
    const reached = new Set(trunk.to.map((end) => end.item));
    trunk.producers.push(producer);
    for (const item of to) {
      if (!item || item.open || !reached.has(item)) trunk.to.push(endAt(item, producer));
    }
  }
  return { trunks: [...trunks.values()], ports };
}

// An order in which edges run forwards, but for the few that close a cycle among groups.
function sortTopologically(vertices, successors) {
  const finished = [];
  const seen = new Set();
  for (const start of vertices) {
    const stack = [[null, [start].values()]];
    while (stack.length) {
      const [vertex, rest] = stack.at(-1);
      const next = rest.next().value;
      if (!next) {
        stack.pop();
        if (vertex) finished.push(vertex);
      } else if (!seen.has(next)) {
        seen.add(next);
        stack.push([next, successors.get(next).values()]);
      }
    }
  }
  return finished.reverse();
}

// Returns the last rank. That and the first are for ports, and the two beside them for links.
function assignRanks(vertices, trunks) {
  const successors = new Map(vertices.map((vertex) => [vertex, new Set()]));
  for (const { from, to } of trunks) {
    for (const end of to) if (from.item && end.item) successors.get(from.vertex).add(end.vertex);
  }
  const sorted = sortTopologically(vertices, successors);
  sorted.forEach((vertex, position) => Object.assign(vertex, { position, rank: 2, inDegree: 0 }));
  const forwards = (from) => [...successors.get(from)].filter((to) => to.position > from.position);
  for (const vertex of sorted) {
    for (const next of forwards(vertex)) {
      next.rank = Math.max(next.rank, vertex.rank + 1);
      ++next.inDegree;
    }
  }
  // Sinks a vertex to just above its first user, where that makes the edges no longer in all.
  for (const vertex of sorted.reverse()) {
    const users = forwards(vertex);
    if (users.length < Math.max(vertex.inDegree, 1)) continue;
    vertex.rank = users.reduce((least, user) => Math.min(least, user.rank), Infinity) - 1;
  }
  const last = vertices.reduce((most, vertex) => Math.max(most, vertex.rank), 0) + 2;
  for (const end of trunks.flatMap((trunk) => trunk.to)) if (!end.item) end.vertex.rank = last;
  return last;
}

// Makes the segments of a trunk, each from one rank to the next, and the vertices that they need.
function splitTrunk(trunk, vertices, segments) {
  const ends = trunk.to.sort((a, b) => a.vertex.rank - b.vertex.rank);
  const add = (rank, fields) => {
    vertices.push(new Vertex({ rank, ...fields }));
    return { vertex: vertices.at(-1), offset: 0 };
  };
  // The segment leads to the ends from `first` to `last`.
  const join = (from, to, first, last = first) => {
    const segment = { from, to, trunk, first, last };
    from.vertex.below.push(segment);
    to.vertex.above.push(segment);
    segments.push(segment);
    return to;
  };
  const link = (rank, arrow, target) => add(rank, { target, ...linkCard(arrow, target) });

  const source = trunk.from.item ?? trunk.producers[0];
  let tip = trunk.from;
  let hasLink = false;
  ends.forEach((end, i) => {
    const { rank } = end.vertex;
    if (rank > tip.vertex.rank && rank <= tip.vertex.rank + LONGEST_EDGE) {
      while (tip.vertex.rank + 1 < rank) {
        tip = join(tip, add(tip.vertex.rank + 1), i, ends.length - 1);
      }
      join(tip, end, i);
      return;
    }
    const hasRoom = end.item?.open || end.vertex.above.length < MOST_LINKS;
    if (hasRoom) join(link(rank - 1, "from", source), end, i);
    if (hasLink) return;
    hasLink = true;
    const outside = () => source.outputs.flatMap((x) => x.users).at(-1);
    join(trunk.from, link(trunk.from.vertex.rank + 1, "to", end.item ?? outside()), i);
  });
}

// Sets each vertex's place from the group's top left corner, and returns the group's size.
function frame(rows, heading) {
  let y = 0;
  rows.forEach((row, rank) => {
    const height = row.reduce((most, vertex) => Math.max(most, vertex.height), 0);
    for (const vertex of row) Object.assign(vertex, { y, rowBottom: y + height });
    const slant = ({ x, below }) => below.map(({ to }) => Math.abs(to.vertex.x + to.offset - x));
    const widest = row.flatMap(slant).reduce((a, b) => Math.max(a, b), 0);
    y += height + (height ? GAP.rows : 0) + Math.min(widest / 12, 3 * GAP.rows);
    if (rank === 0) y += heading.height + 4;
  });
  const vertices = rows.flat();
  const left = vertices.reduce((x, v) => Math.min(x, v.x - v.width / 2), Infinity);
  const right = vertices.reduce((x, v) => Math.max(x, v.x + v.width / 2), -Infinity);
  const width = Math.max(right - left + 2 * GAP.border, heading.width);
  for (const vertex of vertices) vertex.x += (width - left - right) / 2;
  return { width, height: y };
}

// Fills in `layout` where it is missing: in the item, and in all that is visible within it.
function layOut(item) {
  if (item.layout) return item.layout;
  const card = cardOf(item);
  if (!item.open) return (item.layout = card);

  const vertexOf = new Map();
  for (const child of item.children) {
    const { width, height } = layOut(child);
    vertexOf.set(child, new Vertex({ item: child, width, height }));
  }
  const { trunks, ports } = gatherTrunks(item, vertexOf);
  const vertices = [...vertexOf.values()];
  const rows = Array.from({ length: assignRanks(vertices, trunks) + 1 }, () => []);
  const segments = [];
  for (const trunk of trunks) splitTrunk(trunk, vertices, segments);
  for (const vertex of [...ports.values(), ...vertices]) rows[vertex.rank].push(vertex);
  arrange(rows);
  const boxes = vertices.filter((vertex) => vertex.width);
  return (item.layout = { heading: card, boxes, segments, ports, vertexOf, ...frame(rows, card) });
}

function setOpen(group, open) {
  if (group.open === open) return;
  group.open = open;
  for (let item = group; item; item = item.parent) item.layout = null;
}

// The rectangle of a visible item, in the coordinates of the whole drawing.
function boundsOf(item) {
  const bounds = { x: 0, y: 0, width: item.layout.width, height: item.layout.height };
  for (; item.parent; item = item.parent) {
    const vertex = item.parent.layout.vertexOf.get(item);
    bounds.x += vertex.x - vertex.width / 2;
    bounds.y += vertex.y;
  }
  return bounds;
}

// The innermost box at a point, if there is one.
function boxAt(group, x, y) {
  const hits = (v) => Math.abs(x - v.x) <= v.width / 2 && y >= v.y && y <= v.y + v.height;
  const box = group.layout.boxes.find(hits);
  if (!box?.item?.open) return box;
  const inner = boxAt(box.item, x - box.x + box.width / 2, y - box.y);
  return inner ?? (y - box.y <= box.item.layout.heading.height ? box : undefined);
}
