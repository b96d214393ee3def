// Elements and texts. Whatever comes from the store goes into text nodes, and never into markup.

const SVG = new Set(["svg", "path", "rect", "line", "title"]);

export const $ = (id) => document.getElementById(id);

export function el(tag, attributes, ...children) {
  const node = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null));
  return node;
}

/** Gives `parent` these children by changing what it has, so that focus and selection stay. */
export function patch(parent, ...children) {
  const wanted = [...el("div", {}, ...children).childNodes];
  wanted.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.isEqualNode(node)) return;
    else if (old.nodeType === Node.TEXT_NODE) old.data = node.data;
    else {
      for (const { name } of [...old.attributes]) {
        if (!node.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) old.setAttribute(name, value);
      patch(old, [...node.childNodes]);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

export const isNumber = (value) => typeof value === "number";

export function brief(value) {
  if (value == null) return "–";
  if (Number.isSafeInteger(value)) return value.toLocaleString("en");
  if (isNumber(value)) return String(Number(value.toPrecision(6)));
  if (typeof value !== "object") return String(value).slice(0, 200);
  const isList = Array.isArray(value);
  const entries = Object.entries(value);
  const items = entries.slice(0, 6).map(([name, it]) => (isList ? "" : `${name}: `) + brief(it));
  if (entries.length > 6) items.push(`… ${brief(entries.length)} in all`);
  return (isList ? `[${items.join(", ")}]` : `{${items.join(", ")}}`).slice(0, 200);
}

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

export const note = (text, isBad) => el("p", { class: isBad ? "note bad" : "note" }, text);

/** A cell is a node or a value. */
export function table(head, rows) {
  const kinds = head.map((_, i) => (rows.some((row) => isNumber(row[i])) ? "number" : null));
  const cell = (value, i) => {
    const text = value instanceof Node ? null : brief(value);
    return el("td", { class: kinds[i], title: text?.length > 30 ? text : null }, text ?? value);
  };
  const titles = head.map((name, i) => el("th", { class: kinds[i], scope: "col" }, name));
  return el("table", {},
    el("thead", {}, el("tr", {}, titles)),
    el("tbody", {}, rows.map((row) => el("tr", {}, row.map(cell)))));
}
