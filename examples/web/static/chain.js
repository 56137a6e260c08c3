// Draws the chain from field to witness, as a tree that reads downwards.

import { svg } from "./dom.js";
import { mark, word } from "./marks.js";

const width = 340, indent = 30, gap = 16, headHeight = 48, fieldHeight = 21, keyHeight = 36;

export function chain(links) {
  const boxes = [], lines = [], lastAt = [];
  let y = 1;
  for (const link of links) {
    const x = 1 + link.depth * indent;
    const height = headHeight + (link.fields ? Math.ceil(link.fields.length / 2) * fieldHeight + keyHeight : 0);
    const parent = lastAt[Math.max(link.depth - 1, 0)];
    if (parent) {
      const end = link.depth === 0 ? `V${y}` : `V${y + headHeight / 2}H${x}`;
      lines.push(svg("path", { class: "wire", d: `M${parent.x + 18} ${parent.bottom}${end}` }));
    }
    boxes.push(box(link, x, y, height));
    lastAt[link.depth] = { x, bottom: y + height };
    y += height + gap;
  }
  const label = links.map((link) => `${link.title}: ${word(link.status)}.`).join(" ");
  return svg("svg", { class: "chain", viewBox: `0 0 ${width} ${y - gap + 1}`, role: "img", "aria-label": label }, lines, boxes);
}

function box(link, x, y, height) {
  const w = width - x - 1;
  return svg("g", { class: `link ${link.status}`, transform: `translate(${x} ${y})` },
    svg("rect", { width: w, height, rx: 4 }),
    mark(link.status, { x: 10, y: 8 }),
    svg("text", { class: "title", x: 34, y: 21 }, link.title),
    svg("text", { class: "word", x: w - 10, y: 21, "text-anchor": "end" }, word(link.status)),
    svg("text", { class: "caption", x: 34, y: 38 }, link.caption),
    link.fields && fields(link.fields, w, height));
}

function fields(all, w, height) {
  const item = (state, text, kind, x, y) => [
    mark(state, { x, y, width: 13, height: 13 }),
    svg("text", { class: kind, x: x + 19, y: y + 11 }, text),
  ];
  return [
    all.map((f, i) => item(f.state, f.label, "field", 34 + (i % 2) * 148, headHeight + 2 + Math.floor(i / 2) * fieldHeight)),
    svg("path", { class: "rule", d: `M10 ${height - 29}H${w - 10}` }),
    ["proven", "claimed", "withheld"].map((state, i) => item(state, word(state), "caption", 34 + i * 92, height - 21)),
  ];
}
