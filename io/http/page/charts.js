// Small charts. Each is 100 by 100, and is stretched to fit.

import { brief, el, isNumber } from "./dom.js";

const chart = (kind, label, ...children) =>
  el("svg", { class: kind, viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img",
              "aria-label": label }, ...children);

const axis = (...texts) => el("div", { class: "axis" }, texts.map((it) => el("span", {}, it)));

function extent(values) {
  const numbers = values.filter(isNumber);
  const pick = (which) => numbers.reduce((a, b) => which(a, b), numbers[0]);
  return [pick(Math.min), pick(Math.max)];
}

/** Rounding errors are not drawn as if they were news. */
const isFlat = (low, high) => low === high || high - low <= 1e-13 * Math.abs(high);

/** Where a value is between two others, from 0 to 100. */
export const place = (value, [low, high]) =>
  isFlat(low, high) ? 50 : (100 * (value / 2 - low / 2)) / (high / 2 - low / 2);

/** A line through [x, y] points, with a gap at each that is missing. */
function line(points, xs, ys) {
  let path = "";
  let isDown = false;
  for (const [x, y] of points) {
    const at = `${place(x, xs).toFixed(2)} ${(94 - 0.88 * place(y, ys)).toFixed(2)}`;
    if (isNumber(y)) path += isDown ? `L${at}` : `M${at}h0`;
    isDown = isNumber(y);
  }
  return el("path", { class: "line", d: path });
}

const range = ([low, high]) => (isFlat(low, high) ? brief(low) : `${brief(low)} to ${brief(high)}`);

/** One number over the commits in `span`. `cursor` is a commit, and `band` two. */
export function historyChart(name, points, span, cursor, band) {
  const ys = extent(points.map(([, y]) => y));
  const x = cursor == null ? null : place(cursor, span);
  const [left, right] = band ? extent(band).map((commit) => place(commit, span)) : [];
  return [
    chart("history", `${name} over commits: ${range(ys)}`,
      line(points, span, ys),
      x == null ? null : el("line", { class: "cursor", x1: x, x2: x, y1: 0, y2: 100 }),
      band && el("rect", { class: "band", x: left, width: right - left, height: 100 })),
    axis(range(ys)),
  ];
}

/** A list of numbers, such as a ring buffer from its oldest to its newest. */
export function listChart(name, values) {
  const ys = extent(values);
  const points = values.map((y, i) => [i, y]);
  return [
    chart("list", `${name}: ${brief(values)}`, line(points, [0, values.length - 1], ys),
      el("title", {}, brief(values))),
    axis(range(ys), `last ${brief(values.at(-1))}`),
  ];
}

/** Bars of equal width. `describe` gives one's class and its text. */
export function bars(kind, label, heights, describe) {
  const most = extent(heights)[1] || 1;
  const width = 100 / heights.length;
  return chart(kind, label, heights.map((value, i) => {
    const [style, text] = describe(i);
    const height = (94 * value) / most;
    return el("rect", { class: style, x: i * width, width, y: 100 - height, height },
      el("title", {}, text));
  }));
}

/** Bins may differ in width, so their weight is spread over even columns. */
export function histogramChart(name, edges, counts) {
  const total = counts.reduce((a, b) => a + b, 0);
  const span = [edges[0], edges.at(-1)];
  const columns = Array(48).fill(0);
  const column = (edge) => Math.min(47.999, 0.48 * place(edge, span));
  counts.forEach((count, i) => {
    const [from, to] = [column(edges[i]), column(edges[i + 1])];
    for (let at = Math.floor(from); at <= to; ++at) {
      const share = to > from ? (Math.min(to, at + 1) - Math.max(from, at)) / (to - from) : 1;
      columns[at] += count * share;
    }
  });
  const middle = (i) => span[0] + ((i + 0.5) / 48) * (span[1] - span[0]);
  return [
    bars("bins", `${name}: a histogram of ${brief(total)} from ${range(span)}`, columns,
      (i) => [null, `${brief(columns[i])} near ${brief(middle(i))}`]),
    axis(brief(span[0]), brief(span[1])),
  ];
}
