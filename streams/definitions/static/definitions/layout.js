// Lays a graph out in layers, from the top down. A link that spans layers keeps a lane free in each.

export const NODE = { width: 196, height: 50 };
const GAP = { x: 26, y: 40 };
const LANE = 14;
const MARGIN = 36;
const SWEEPS = 4;
const MOST_LANES = 20000;

const mean = (numbers) => numbers.reduce((sum, each) => sum + each, 0) / numbers.length;

function assignLayers(places, links) {
  const waiting = new Map(places.map((place) => [place, 0]));
  const onward = new Map(places.map((place) => [place, []]));
  for (const [from, to] of links) {
    waiting.set(to, waiting.get(to) + 1);
    onward.get(from).push(to);
  }
  const ordered = places.filter((place) => !waiting.get(place));
  for (const place of ordered) {
    for (const to of onward.get(place)) {
      to.layer = Math.max(to.layer, place.layer + 1);
      waiting.set(to, waiting.get(to) - 1);
      if (!waiting.get(to)) ordered.push(to);
    }
  }
  // A reference stands just above the lookup that reads it, not at the very top.
  for (const place of ordered.reverse()) {
    if (onward.get(place).length) place.layer = Math.min(...onward.get(place).map((to) => to.layer)) - 1;
  }
}

// Puts each as near as it can be to where it wants to stand, keeping their order and their distance.
function spread(layer) {
  const blocks = [];
  let offset = 0;
  for (const place of layer) {
    place.offset = offset + place.width / 2;
    offset += place.width + GAP.x;
    let block = { sum: place.wanted - place.offset, count: 1 };
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).count > block.sum / block.count) {
      const last = blocks.pop();
      block = { sum: block.sum + last.sum, count: block.count + last.count };
    }
    blocks.push(block);
  }
  let index = 0;
  for (const { sum, count } of blocks) {
    for (const place of layer.slice(index, (index += count))) place.x = sum / count + place.offset;
  }
}

function arrange(layers) {
  for (const layer of layers) spread(layer);
  for (let sweep = 0; sweep <= 2 * SWEEPS; sweep++) {
    const side = sweep % 2 ? "below" : "above";
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      for (const place of layer) place.wanted = place[side].length ? mean(place[side].map((other) => other.x)) : place.x;
      spread(layer.sort((a, b) => a.wanted - b.wanted));
    }
  }
}

// Gives each element's top centre, and for each link the places that it passes.
export function layOut(elements, links) {
  const newPlace = (layer, width) => ({ layer, width, wanted: 0, above: [], below: [] });
  const nodes = new Map(elements.map((element) => [element.key, newPlace(0, NODE.width)]));
  const places = [...nodes.values()];
  const ends = links.map((link) => link.map((key) => nodes.get(key)));
  assignLayers(places, ends);
  const hasLanes = ends.reduce((sum, [from, to]) => sum + to.layer - from.layer, 0) < MOST_LANES;
  const routes = ends.map(([from, to]) => {
    const route = [from];
    for (let layer = from.layer + 1; hasLanes && layer < to.layer; layer++) places.push(route[route.push(newPlace(layer, LANE)) - 1]);
    route.push(to);
    route.slice(1).forEach((place, index) => {
      place.above.push(route[index]);
      route[index].below.push(place);
    });
    return route;
  });
  // What is not linked yet waits below the rest, a few to a row.
  const isLoose = (place) => !place.above.length && !place.below.length;
  const depth = Math.max(0, ...places.filter((place) => !isLoose(place)).map((place) => place.layer + 1));
  const loose = places.filter(isLoose);
  const perRow = Math.ceil(Math.sqrt(loose.length / 4));
  loose.forEach((place, index) => { place.layer = depth + Math.floor(index / perRow); });

  const layers = [];
  for (const place of places) (layers[place.layer] ??= []).push(place);
  arrange(layers.filter(Boolean));
  const left = Math.min(0, ...places.map((place) => place.x - place.width / 2));
  for (const place of places) Object.assign(place, { x: place.x - left + MARGIN, y: MARGIN + place.layer * (NODE.height + GAP.y) });
  const width = Math.max(0, ...places.map((place) => place.x + place.width / 2)) + MARGIN;
  return { nodes, routes, width, height: Math.max(0, ...places.map((place) => place.y + NODE.height)) + MARGIN };
}
