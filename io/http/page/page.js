// Ties the page to the API. The stage, the search and the key are in the address's fragment.

import { $, el, note, patch, table } from "./dom.js";
import { Feed, query, sentence } from "./feed.js";
import { chooseKey, commitsWanted, showHistory } from "./key.js";
import { showShards, showStatus } from "./overview.js";

const PAGE = 15;

let status = null;
let job = null;
let page = null;
/** Where each page after the first starts, up to the present one. */
let cursors = [];
/** Whether Enter was pressed before the search had its answer. */
let opensFirst = false;

const version = () => `${status?.commit} ${status?.running}`;
const chosen = () => new URLSearchParams(location.hash.slice(1));
const each = (name, values) => values.map((value) => [name, value]);
const links = () => [...$("keys").querySelectorAll("a")];
const prefixes = () => [...$("prefixes").children].map((input) => input.value);
/** A stage's key columns: its own, or else the job's. */
const columnsOf = (stage) => job?.stages.find(({ name }) => name === stage)?.by ?? job?.key;
const columns = () => columnsOf($("stage").value);

function chosenKey() {
  if (columns()?.length === 0) return [];
  return job && chosen().has("key") ? chosen().getAll("key") : null;
}

/** The boxes up to the last that has a text. All but that one must match exactly. */
const search = () => prefixes().slice(0, prefixes().findLastIndex((text) => text !== "") + 1);

const address = (key) =>
  `#${query([["stage", $("stage").value], ...each("prefix", search()), ...each("key", key ?? [])])}`;

function openFirst() {
  links()[0]?.click();
  links()[0]?.focus();
}

function showKeys(answer = page) {
  page = answer;
  $("previous").ariaDisabled = cursors.length === 0;
  $("next").ariaDisabled = !page?.next;
  if (!page) return;
  if (page.error) return patch($("keys"), note(sentence(page.error), page.status !== 409));
  const opens = opensFirst;
  opensFirst = false;
  if (page.keys.length === 0) {
    const hint = search().length > 1 ? " Each box before the last must be filled, and match exactly." : "";
    const text = `No key starts with “${search().join(", ")}”.${hint}`;
    return patch($("keys"), note(search().length > 0 ? text : "No key has a state here yet."));
  }
  const focused = links().find((link) => link === document.activeElement)?.href;
  const fields = [...new Set(page.keys.flatMap(({ state }) => Object.keys(state)))];
  const link = (key) => {
    const isChosen = JSON.stringify(key) === JSON.stringify(chosenKey());
    return el("a", { href: address(key), "aria-current": isChosen || null }, key[0] || "(missing)");
  };
  patch($("keys"), table([...columns(), ...fields], page.keys.map(({ key, state }) => [
    ...key.map((part, i) => (i === 0 ? link(key) : part)),
    ...fields.map((field) => state[field]),
  ])));
  links().find((link) => link.href === focused)?.focus({ preventScroll: true });
  if (opens) openFirst();
}

function listing(id, columns, empty) {
  return new Feed(() => id, (answer) => {
    const rows = answer[id]?.toReversed().map(columns) ?? [];
    if (rows.length > 0) patch($(id), table(Object.keys(rows[0]), rows.map(Object.values)));
    else patch($(id), note(answer.error && !(answer.status === 409 && status.store) ? sentence(answer.error) : empty));
  }, version);
}

const keys = new Feed(
  () => job && `keys?${query([["stage", $("stage").value], ...each("prefix", search()),
    ["after", cursors.at(-1)], ["limit", PAGE]])}`,
  showKeys, version);

/** Leaves out the stages that have other key columns, where the same texts mean another key. */
function ofChosenColumns(answer) {
  if (answer.error) return answer;
  const own = (states) => Object.fromEntries(Object.entries(states)
    .filter(([stage]) => JSON.stringify(columnsOf(stage)) === JSON.stringify(columns())));
  const changes = answer.history.map((change) => ({ ...change, states: own(change.states) }));
  return {
    ...answer,
    states: own(answer.states),
    history: changes.filter(({ states }) => Object.keys(states).length > 0),
  };
}

let shownColumns;

/** Shows an empty search box for each key column, if the columns have changed. */
function showSearchBoxes() {
  if (JSON.stringify(columns()) === shownColumns) return false;
  shownColumns = JSON.stringify(columns());
  $("prefixes").replaceChildren(...columns().map((column) => el("input", {
    type: "search", placeholder: `${column} starts with`, "aria-label": `${column} starts with`,
    autocomplete: "off", spellcheck: false,
  })));
  [page, cursors] = [null, []];
  keys.forget();
  history.forget();
  return true;
}

const history = new Feed(
  () => chosenKey() && `history?${query([...each("key", chosenKey()), ["limit", commitsWanted()]])}`,
  (answer) => showHistory(ofChosenColumns(answer)), version);

const stages = new Feed(() => "stages", (answer) => {
  if (answer.error) return patch($("stages"), note(sentence(answer.error), answer.status !== 409));
  const isNew = JSON.stringify([answer.key, answer.stages]) !== JSON.stringify([job?.key, job?.stages]);
  job = answer;
  if (!isNew) return;
  patch($("stage"), job.stages.map(({ name }) => el("option", { value: name }, name)));
  showStatus(status, job);
  follow();
}, version);

const others = [
  new Feed(() => (status.running ? "shards" : "shards?count=true"), showShards,
    () => (status.running ? performance.now() : status.commit)),
  listing("offsets", ({ kind, name, path, position, rows, value }) =>
    ({ kind, name: path ?? name, position: position ?? value, rows }), "No position has been committed."),
  listing("rejects", ({ source, line, column, value, reason, row }) =>
    ({ line, reason: column ? `${column}: “${value}” ${reason}` : reason, row, source }),
  "No row has been rejected."),
];

let shownKey;

/** Shows what the address says. */
function follow() {
  if (!job) return;
  const before = address();
  const stage = chosen().get("stage");
  if (job.stages.some(({ name }) => name === stage)) $("stage").value = stage;
  showSearchBoxes();
  [...$("prefixes").children].forEach((input, i) => (input.value = chosen().getAll("prefix")[i] ?? ""));
  if (address() !== before) cursors = [];
  const key = JSON.stringify([columns(), chosenKey()]);
  if (key !== shownKey) chooseKey(chosenKey());
  shownKey = key;
  showKeys();
  keys.ask();
  history.ask();
}

addEventListener("hashchange", () => {
  follow();
  if (chosenKey() && $("keys").contains(document.activeElement)) {
    $("key-name").scrollIntoView({ block: "nearest" });
  }
});

let typing;
$("search").oninput = () => {
  if (showSearchBoxes()) {
    window.history.replaceState(null, "", address(null));
    return follow();
  }
  window.history.replaceState(null, "", address(chosenKey()));
  cursors = [];
  [page, opensFirst] = [null, false];
  keys.forget();
  clearTimeout(typing);
  typing = setTimeout(() => keys.ask(), 150);
};
$("search").onsubmit = (event) => event.preventDefault();

function turn(wanted) {
  cursors = wanted;
  page = null;
  keys.forget();
  keys.ask();
}
$("next").onclick = () => page?.next && turn([...cursors, page.next]);
$("previous").onclick = () => turn(cursors.slice(0, -1));

addEventListener("keydown", (event) => {
  const at = links().indexOf(event.target);
  const isTyping = event.target.matches("input");
  let target;
  if (event.key === "/" && !isTyping) target = $("prefixes").firstChild;
  if (event.key === "ArrowDown" && (at >= 0 || isTyping)) target = links()[at + 1];
  if (event.key === "ArrowUp" && at >= 0) target = links()[at - 1] ?? $("prefixes").firstChild;
  if (event.key === "Enter" && event.target.ariaCurrent) target = $("fields");
  if (event.key === "Enter" && isTyping) {
    event.preventDefault();
    opensFirst = !page;
    if (page) openFirst();
  }
  if (!target) return;
  event.preventDefault();
  target.focus();
});

new Feed(() => "status", (answer) => {
  document.body.className = answer.error ? "stale" : "";
  const warnings = answer.error ? [answer.error] : answer.stats?.warnings ?? [];
  patch($("trouble"), warnings.map((text) => el("p", {}, sentence(text))));
  if (answer.error) return patch($("condition"), "");
  const isFirst = !status;
  status = answer;
  Feed.commit = status.commit;
  showStatus(status, job);
  if (isFirst) for (const feed of [stages, ...others]) feed.ask();
}).ask();
chooseKey(null);
