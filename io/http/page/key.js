// One key: its fields, and each number over the commits.

import { histogramChart, historyChart, listChart } from "./charts.js";
import { $, brief, el, isNumber, patch } from "./dom.js";
import { sentence } from "./feed.js";

const MOST_COMMITS = 1000;
const MOST_FIELDS = 96;
const MOST_MEMBERS = 24;

/** What has been seen, also once the store no longer retains it: a commit, a time and fields. */
let seen = [];
let name = null;
let trouble = null;
/** The commits to which it is zoomed, the one that is pointed at, and those being dragged over. */
let [zoom, cursor, band] = [null, null, null];

const isNumbers = (value) =>
  Array.isArray(value) && value.some(isNumber) && value.every((it) => it === null || isNumber(it));

/** A state as [path, value] pairs. A short vector is its numbers, and a histogram one field. */
function flatten(value, path = "") {
  if (typeof value !== "object" || value === null) return [[path, value]];
  const isList = Array.isArray(value);
  const isSeries = /(values|window|counts)$/.test(path) && isNumbers(value);
  if (isList && (isSeries || value.length > 6 || value.length === 0)) return [[path, value]];
  if (path && Object.keys(value).length > MOST_MEMBERS) return [[path, value]];
  const inner = (part) => (isList ? `${path}[${part}]` : path ? `${path}.${part}` : part);
  const { edges, counts, ...rest } = value;
  if (isNumbers(counts) && edges?.length === counts.length + 1) {
    return [[inner("counts"), { edges, counts }], ...flatten(rest, path)];
  }
  return Object.entries(value).flatMap(([part, it]) => flatten(it, inner(part)));
}

function fieldsOf(state) {
  const fields = flatten(state);
  const rest = fields.splice(MOST_FIELDS);
  return new Map(rest.length > 0 ? [...fields, [`${rest.length} more`, Object.fromEntries(rest)]] : fields);
}

export function chooseKey(key) {
  name = key && (key.length > 0 ? key.join(", ") : "The only key");
  [seen, trouble, zoom, cursor] = [[], null, null, null];
  draw();
}

function add(commit, time, states) {
  const last = seen.at(-1);
  if (last && commit < last.commit) return;
  const stages = new Map(last?.stages);
  for (const [stage, state] of Object.entries(states)) stages.set(stage, state && fieldsOf(state));
  if (last?.commit === commit) last.stages = stages;
  else seen.push({ commit, time, stages });
}

/** The commits that came may lack a stage that has not changed lately, or its newest change. */
function settle({ commit, states }) {
  const text = (fields) => JSON.stringify([...(fields ?? [])]);
  if (seen.length === 0) return add(commit, null, states);
  for (const [stage, state] of Object.entries(states)) {
    const [now, { stages }] = [fieldsOf(state), seen.at(-1)];
    if (!stages.has(stage)) for (const earlier of seen) earlier.stages.set(stage, now);
    else if (text(stages.get(stage)) !== text(now)) add(commit, null, { [stage]: state });
  }
}

export function showHistory(answer) {
  trouble = answer.error ?? null;
  // A store whose commits go back has been made again.
  if (answer.status === 404 || answer.commit < seen.at(-1)?.commit) [seen, zoom] = [[], null];
  if (!trouble) {
    for (const { commit, time, states } of answer.history) if (commit != null) add(commit, time, states);
    settle(answer);
  }
  seen = seen.slice(-MOST_COMMITS);
  draw();
}

/** After the first answer, only the latest commits are news. */
export const commitsWanted = () => (seen.length > 0 ? 50 : 500);

const whole = () => [seen[0].commit, seen.at(-1).commit];
const inView = () => seen.filter(({ commit }) => !zoom || (commit >= zoom[0] && commit <= zoom[1]));

function drawField(stage, path, value, shown) {
  const points = shown.map(({ commit, stages }) => [commit, stages.get(stage)?.get(path)]);
  let [text, chart] = [brief(value), []];
  if (value?.edges) {
    [text, chart] = [`${value.counts.length} bins`, histogramChart(path, value.edges, value.counts)];
  } else if (isNumbers(value)) {
    [text, chart] = [`${brief(value.length)} numbers`, listChart(path, value)];
  } else if (points.some(([, y]) => isNumber(y))) {
    chart = historyChart(path, points, zoom ?? whole(), cursor, band);
  }
  const exact = chart.length > 0 && !isNumber(value) ? text : JSON.stringify(value).slice(0, 4000);
  const caption = el("figcaption", {}, el("span", {}, path), el("b", { title: exact }, text));
  return el("figure", { "data-field": `${stage}.${path}` }, caption, chart);
}

function draw() {
  const now = seen.find(({ commit }) => commit === cursor) ?? seen.at(-1);
  $("key-name").textContent = name ?? "No key is chosen";
  $("zoom").hidden = seen.length < 2;
  $("fields").tabIndex = now ? 0 : -1;
  let text = name ? "Reading…" : "Choose one in the table, to see its fields and their history.";
  if (now) {
    const [from, to] = (zoom ?? whole()).map((commit) => brief(Math.round(commit)));
    const when = now.time ? `, ${new Date(now.time).toLocaleString()}` : "";
    text = `As of commit ${brief(now.commit)}${when}. ` +
      (from === to ? "No earlier state is retained." : `Charts span commits ${from} to ${to}; drag to zoom.`);
  }
  patch($("key-note"), trouble ? el("span", { class: "bad" }, sentence(trouble)) : text);
  const shown = inView();
  patch($("fields"), [...(now?.stages ?? [])].flatMap(([stage, fields]) => [
    el("h3", {}, stage, fields ? null : el("small", {}, " has no state")),
    ...[...(fields ?? [])].map(([path, value]) => drawField(stage, path, value, shown)),
  ]));
}

function zoomBy(factor) {
  if (seen.length < 2) return;
  const [first, last] = whole();
  const [from, to] = zoom ?? whole();
  const width = Math.max(1, (to - from) * factor);
  const start = Math.max(first, Math.min((cursor ?? to) - width / 2, last - width));
  zoom = width < last - first ? [start, start + width] : null;
  draw();
}

function step(by) {
  const at = seen.findIndex(({ commit }) => commit === cursor);
  cursor = seen[at < 0 ? seen.length - 1 : Math.max(0, at + by)]?.commit ?? null;
  if (zoom && cursor != null) {
    const shift = Math.min(0, cursor - zoom[0]) + Math.max(0, cursor - zoom[1]);
    zoom = zoom.map((edge) => edge + shift);
  }
  draw();
}

/** The commit that is nearest to the pointer, if that is over a chart of commits. */
function commitAt(event) {
  const box = event.target.closest(".history")?.getBoundingClientRect();
  if (!box) return null;
  const [from, to] = zoom ?? whole();
  const at = from + ((event.clientX - box.left) / box.width) * (to - from);
  const nearer = (a, b) => (a === null || Math.abs(b - at) < Math.abs(a - at) ? b : a);
  return inView().map(({ commit }) => commit).reduce(nearer, null);
}

function point(commit) {
  if (commit === cursor) return;
  cursor = commit;
  if (band && commit != null) band[1] = commit;
  draw();
}

const KEYS = new Map([
  ["ArrowLeft", () => step(-1)], ["ArrowRight", () => step(1)], ["Escape", () => point(null)],
  ["+", () => zoomBy(0.5)], ["=", () => zoomBy(0.5)], ["-", () => zoomBy(2)],
  ["0", () => zoomBy(Infinity)],
]);

$("zoom-in").onclick = KEYS.get("+");
$("zoom-out").onclick = KEYS.get("-");
$("zoom-reset").onclick = KEYS.get("0");
$("key").onkeydown = (event) => {
  if (!KEYS.has(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS.get(event.key)();
};
$("fields").onpointermove = (event) => point(commitAt(event));
$("fields").onpointerleave = () => point(null);
$("fields").onblur = () => point(null);
$("fields").onpointerdown = (event) => {
  const commit = commitAt(event);
  band = commit == null ? null : [commit, commit];
};
addEventListener("pointerup", () => {
  if (!band) return;
  if (band[0] !== band[1]) zoom = band.sort((a, b) => a - b);
  band = null;
  draw();
});
