// Puts the page together. The scripts of this folder share one scope, and this runs after all.

// Opens one level of groups after another, for as long as the drawing stays easy to take in.
function openFirstLevels(root) {
  const mostBoxes = 40;
  let count = root.children.length;
  for (let level = [root]; level.length; ) {
    level = level.flatMap((group) => group.children).filter((item) => item.children);
    const wasBare = count <= 3;
    count += level.reduce((sum, group) => sum + group.children.length, 0);
    if (count > mostBoxes && !wasBare) return;
    for (const group of level) setOpen(group, true);
  }
}

function main() {
  const byId = (id) => document.getElementById(id);
  const graph = JSON.parse(byId("graph").textContent);
  document.title = byId("title").textContent = graph.title;

  const root = buildHierarchy(graph);
  const panel = new Panel(root, graph.values, (item) => view.reveal(item));
  const view = new View(byId("canvas"), root, (item) => panel.describe(item));
  openFirstLevels(root);
  view.choose(null);
  view.fit({ legibly: true });

  const setAllOpen = (open) => {
    for (const item of root.all()) if (item.children && item.parent) setOpen(item, open);
    view.choose(null);
    view.fit({ legibly: true });
  };
  const actions = {
    "zoom-in": () => view.zoomBy(1.4),
    "zoom-out": () => view.zoomBy(1 / 1.4),
    fit: () => view.fit(),
    "open-all": () => setAllOpen(true),
    "close-all": () => setAllOpen(false),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);

  // Enter goes from one match to the next.
  let found = [];
  byId("search").addEventListener("input", (event) => {
    found = [...new Set(panel.search(event.target.value))];
    view.matches = new Set();
    for (let item of found) for (; item; item = item.parent) view.matches.add(item);
    view.repaint();
  });
  byId("search").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !found.length) return;
    view.reveal(found[(found.indexOf(view.chosen) + 1) % found.length]);
  });
}

addEventListener("DOMContentLoaded", main);
