// Orders the vertices of each row, and gives them their places from left to right.

// Where the segments on one side of a vertex would have it, and how hard they pull. Those between
// bends pull hardest, which keeps long edges straight.
function pullOn(vertex, sides) {
  let sum = 0;
  let weight = 0;
  for (const side of sides) {
    for (const { from, to } of vertex[side]) {
      const [near, far] = side === "above" ? [to, from] : [from, to];
      const strength = vertex.width || far.vertex.width ? 1 : 4;
      sum += strength * (far.vertex.x + far.offset - near.offset);
      weight += strength;
    }
  }
  return weight ? { x: sum / weight, weight } : { x: vertex.x, weight: 0.01 };
}

// The least distance between the middles of two neighbours.
const spacing = (a, b) => (a.width + b.width) / 2 + (a.width && b.width ? GAP.boxes : GAP.wires);

// Moves a row as near to where it is pulled as its order and gaps allow: least squares, by pooling
// the neighbours that would overlap.
function place(row, pulls) {
  const pools = [];
  let start = 0;
  const starts = row.map((vertex, i) => (start += i ? spacing(row[i - 1], vertex) : 0));
  row.forEach((vertex, i) => {
    const { x, weight } = pulls.get(vertex);
    const pool = { first: i, last: i, sum: weight * (x - starts[i]), weight };
    while (pools.length && pools.at(-1).sum / pools.at(-1).weight > pool.sum / pool.weight) {
      const left = pools.pop();
      pool.first = left.first;
      pool.sum += left.sum;
      pool.weight += left.weight;
    }
    pools.push(pool);
  });
  for (const { first, last, sum, weight } of pools) {
    for (let i = first; i <= last; ++i) row[i].x = sum / weight + starts[i];
  }
}

// Lines up each run of vertices that `follows` links, as far as their neighbours leave room.
function straighten(rows, follows) {
  const columns = new Map(rows.flatMap((row) => row.map((vertex, i) => [vertex, i])));
  const done = new Set();
  for (const first of rows.flat()) {
    const run = [];
    let [least, most] = [-Infinity, Infinity];
    for (let vertex = first, shift = 0; vertex && !done.has(vertex); ) {
      const [left, right] = [-1, 1].map((side) => rows[vertex.rank][columns.get(vertex) + side]);
      const from = Math.max(least, left ? left.x + spacing(left, vertex) - shift : -Infinity);
      const to = Math.min(most, right ? right.x - spacing(vertex, right) - shift : Infinity);
      if (from > to + 0.01) break;
      [least, most] = [from, to];
      run.push({ vertex, shift });
      done.add(vertex);
      const segment = vertex.below.find(follows);
      if (segment) shift += segment.from.offset - segment.to.offset;
      vertex = segment?.to.vertex;
    }
    const mean = run.reduce((sum, { vertex, shift }) => sum + vertex.x - shift, 0) / run.length;
    for (const { vertex, shift } of run) vertex.x = Math.min(Math.max(mean, least), most) + shift;
  }
}

// Sweeps down and up. The first sweeps also sort each row by its pulls, which undoes crossings.
function arrange(rows) {
  const sweep = (order, sides, sorts) => {
    for (const row of order) {
      const pulls = new Map(row.map((vertex) => [vertex, pullOn(vertex, sides)]));
      if (sorts) row.sort((a, b) => pulls.get(a).x - pulls.get(b).x);
      place(row, pulls);
    }
  };
  const upwards = [...rows].reverse();
  for (let round = 0; round < 3; ++round) {
    sweep(rows, ["above"], true);
    sweep(upwards, ["below"], true);
  }
  sweep(rows, ["above"], true);
  for (let round = 0; round < 4; ++round) {
    sweep(upwards, ["above", "below"], false);
    sweep(rows, ["above", "below"], false);
  }
  const joinsBends = ({ from, to }) => !from.vertex.width && !to.vertex.width;
  const isAlone = ({ from, to }) => from.vertex.below.length === 1 && to.vertex.above.length === 1;
  straighten(rows, joinsBends);
  straighten(rows, (segment) => joinsBends(segment) || isAlone(segment));
}
