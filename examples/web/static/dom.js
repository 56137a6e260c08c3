// Builds elements. Every string becomes a text node, so none is ever read as markup.

const maxShown = 4000; // characters of one value

// Whatever could hide, reorder text, forge a line or pass for a plain space.
const unseen = /((?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;

// Returns nodes for text, with each unseen character spelt out.
export function visible(text) {
  const shown = text.length > maxShown ? [...text.slice(0, 2 * maxShown)].slice(0, maxShown).join("") : text;
  const nodes = shown.split(unseen).map((part, i) => {
    if (i % 2 === 0) return part;
    return html("span", { class: "unseen" }, "U+" + part.codePointAt(0).toString(16).toUpperCase().padStart(4, "0"));
  });
  if (shown !== text) nodes.push(html("span", { class: "unseen" }, "cut short here: the file has the rest"));
  return nodes;
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) {
    if (typeof child === "string") element.append(...visible(child));
    else if (child) element.append(child);
  }
  return element;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
