// Turns what the reader chose or dropped into entries: { name, file, answer }, where name is a path.

export const entry = (name, file) => ({ name, file, answer: "" });

// Takes the files out of a picker. If it kept them, choosing the same path again would fire no change.
export function takeFrom(picker) {
  const entries = [...picker.files].map((file) => entry(file.webkitRelativePath || file.name, file));
  picker.value = "";
  return entries;
}

// Lists what was dropped, folders included. It must be called during the drop event.
export async function dropped(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const lists = items.map((item) => {
    const node = item.webkitGetAsEntry();
    return node?.isDirectory ? below(node) : entry(item.getAsFile().name, item.getAsFile());
  });
  return (await Promise.all(lists)).flat();
}

async function below(node) {
  if (node.isFile) return [entry(node.fullPath.slice(1), await new Promise((ok, fail) => node.file(ok, fail)))];
  const reader = node.createReader();
  const children = [];
  for (;;) {
    const batch = await new Promise((ok, fail) => reader.readEntries(ok, fail));
    if (batch.length === 0) break;
    children.push(...batch);
  }
  children.sort((a, b) => (a.name < b.name ? -1 : 1));
  return (await Promise.all(children.map(below))).flat();
}

// Adds entries to those held. A file or a folder that is given again replaces all of its earlier self.
export function merge(held, added) {
  const top = ({ name }) => name.split("/")[0];
  const replaced = new Set(added.map(top));
  return held.filter((old) => !replaced.has(top(old))).concat(added);
}
