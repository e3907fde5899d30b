// From the graph's values and nodes to a tree of items. The leaves are ops, inputs and the
// parameters of regions, and the groups are scopes and regions. Weights, constants and literals are
// not items: they hang on those that use them.

class Item {
  parent = null;
  children = null; // Of a group.
  open = false;
  inputs = [];
  outputs = [];

  constructor(kind, label, fields = {}) {
    Object.assign(this, { kind, label }, fields);
  }

  adopt(child) {
    child.parent = this;
    (this.children ??= []).push(child);
    return child;
  }

  contains(item) {
    while (item && item !== this) item = item.parent;
    return item === this;
  }

  // This item and all within it, parents first.
  all(items = []) {
    items.push(this);
    this.children?.forEach((child) => child.all(items));
    return items;
  }
}

const REGION_NAMES = { cond: ["then", "else"], while: ["condition", "body"] };
const DEEPEST_SCOPE = 24;

// Between the parts of a scope's name: a dot in a graph with PyTorch's modules.
let separator = "/";

const holdsArray = (value) => value.kind === "variable" || value.kind === "constant";
const isLiteral = (node) => node.op === "literal" || node.op === "dim_values";
const partsOf = (name) => name.split("/").filter(Boolean);
const lastPartOf = (name) => partsOf(name).at(-1) ?? name;

function commonPrefix(a, b) {
  const differs = a.findIndex((part, i) => part !== b[i]);
  return differs < 0 ? a : a.slice(0, differs);
}

// The scope of each node: its module, or else what its name says. One whose name is made up,
// like "reshape_7", joins the nodes that use it.
function scopesOf(nodes, values) {
  const scopeOfUsers = new Map();
  const scopes = [];
  for (const node of [...nodes].reverse()) {
    const { name = node.op, module } = values[node.outputs[0]] ?? {};
    const parts = module?.split(".").filter(Boolean) ?? partsOf(name).slice(0, -1);
    let scope = parts.slice(0, DEEPEST_SCOPE);
    const uses = node.outputs.map((id) => scopeOfUsers.get(id)).filter(Boolean);
    const isMadeUp = module === undefined && name.replace(/_\d+$/, "") === node.op;
    if (isMadeUp && uses.length) scope = uses.reduce(commonPrefix);
    for (const id of node.inputs) {
      scopeOfUsers.set(id, commonPrefix(scope, scopeOfUsers.get(id) ?? scope));
    }
    scopes.push(scope);
  }
  return scopes.reverse();
}

function findScope(group, path) {
  for (const part of path) {
    const scopes = (group.scopes ??= new Map());
    if (!scopes.has(part)) {
      const name = group.name ? group.name + separator + part : part;
      scopes.set(part, group.adopt(new Item("scope", part, { name })));
    }
    group = scopes.get(part);
  }
  return group;
}

function addLeaf(group, kind, label, fields) {
  const leaf = group.adopt(new Item(kind, label, fields));
  leaf.name = leaf.outputs[0]?.path ?? leaf.outputs[0]?.name ?? label;
  leaf.outputs.forEach((value) => (value.producer = leaf));
  new Set(leaf.inputs).forEach((value) => value.users.push(leaf));
}

// A node with regions becomes a group, in which the operands flow into the regions' parameters and
// their results into the node itself. `outer` is the scope that the group already stands in.
function addNodes(group, nodes, values, outer = []) {
  const lookUp = (ids) => ids.map((id) => values[id]);
  const scopes = scopesOf(nodes, values);
  const used = new Set(nodes.flatMap((node) => node.inputs));
  nodes.forEach((node, position) => {
    const scope = scopes[position];
    const outputs = lookUp(node.outputs);
    if (isLiteral(node) && outputs.length === 1 && used.has(node.outputs[0]) && !outputs[0].role) {
      const content = node.attributes.replace(/^\w+=|, dtype=\w+$/g, "");
      Object.assign(outputs[0], { kind: "constant", op: node.op, content });
      return;
    }
    const label = lastPartOf(outputs[0]?.name ?? "");
    const operands = lookUp(node.inputs);
    let inputs = operands;
    let home = findScope(group, scope.slice(commonPrefix(scope, outer).length));
    if (node.regions.length) {
      const title = label.startsWith(node.op) ? label : `${node.op} ${label}`;
      home = home.adopt(new Item("region", title, { name: scope.join(separator) }));
      const passesOperands = node.regions[0].parameters.length === operands.length;
      inputs = node.regions.flatMap((region) => lookUp(region.results));
      if (!passesOperands) inputs = operands.concat(inputs);
      node.regions.forEach((region, i) => {
        if (!region.nodes.length && !region.parameters.length) return;
        const role = REGION_NAMES[node.op]?.[i];
        const body = role ? home.adopt(new Item("region", role, { name: home.name })) : home;
        lookUp(region.parameters).forEach((value, j) => {
          const fields = { inputs: passesOperands ? [operands[j]] : [], outputs: [value] };
          addLeaf(body, "parameter", lastPartOf(value.name), fields);
        });
        addNodes(body, region.nodes, values, scope);
      });
    }
    addLeaf(home, "op", label, { op: node.op, attributes: node.attributes, inputs, outputs });
  });
}

// A scope with one thing in it is not worth a click.
function dissolveLoneScopes(group) {
  group.children = group.children.map((child) => {
    while (child.kind === "scope" && child.children.length === 1) {
      child.children[0].label = child.label + separator + child.children[0].label;
      child = child.children[0];
    }
    child.parent = group;
    if (child.children) dissolveLoneScopes(child);
    return child;
  });
}

// Gives a group what a leaf has: the values that cross its border. Also counts what it holds.
function summarise(group) {
  const leaves = group.all().filter((item) => !item.children);
  const used = [...new Set(leaves.flatMap((leaf) => leaf.inputs))];
  const leavesGroup = (value) => value.role || value.users.some((user) => !group.contains(user));
  group.inputs = used.filter((value) => !group.contains(value.producer));
  group.outputs = leaves.flatMap((leaf) => leaf.outputs).filter(leavesGroup);
  group.opCount = [...leaves, ...used].filter((x) => x.op).length;
  group.trainableSize = used.reduce((sum, value) => sum + (value.trainable ? value.size : 0), 0);
}

// In each group, `nets` says where the results of a leaf go: from one child to others. Null stands
// for the group's border.
function connect(producer, user) {
  const note = (group, from, to) => {
    if (!group.nets.has(producer)) group.nets.set(producer, { producer, from, to: new Set() });
    group.nets.get(producer).to.add(to);
  };
  let from = producer;
  for (; !from.parent.contains(user); from = from.parent) note(from.parent, from, null);
  let to = user;
  for (; to.parent !== from.parent; to = to.parent) note(to.parent, null, to);
  note(from.parent, from, to);
}

function buildHierarchy(graph) {
  const { values } = graph;
  ({ separator } = graph);
  values.forEach((value) => value && (value.users = []));
  graph.outputs.forEach((id) => (values[id].role = "output"));
  graph.losses.forEach((id) => (values[id].role = "loss"));

  const root = new Item("scope", graph.title, { name: "", children: [], open: true });
  const sources = graph.sources.map((id) => values[id]);
  for (const value of sources) {
    if (!holdsArray(value)) addLeaf(root, "input", value.name, { outputs: [value] });
  }
  addNodes(root, graph.root.nodes, values);
  const unused = sources.filter((value) => holdsArray(value) && !value.users.length);
  if (unused.length) addLeaf(root, "note", "used by no op", { inputs: unused });
  dissolveLoneScopes(root);

  for (const group of root.all().filter((item) => item.children)) {
    summarise(group);
    group.nets = new Map();
  }
  for (const value of values) {
    if (value?.producer) value.users.forEach((user) => connect(value.producer, user));
  }
  return root;
}
