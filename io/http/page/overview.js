// The job as a whole: its counts, stages, workers and shards.

import { bars } from "./charts.js";
import { $, brief, el, note, patch, percent, size, table } from "./dom.js";
import { sentence } from "./feed.js";

/** The statuses of the last few seconds, each with the time at which it came. */
let recent = [];

function rate(count) {
  const [first, last] = [recent[0], recent.at(-1)];
  if (recent.length < 2 || count(first) == null) return null;
  const perSecond = (1000 * (count(last) - count(first))) / (last.at - first.at);
  return Number(perSecond.toPrecision(3));
}

function asCode(operator) {
  if (operator.steps) return operator.steps.map(asCode).join(" | ");
  const { op, ...parameters } = operator;
  const given = Object.entries(parameters).filter(([, value]) => value !== null);
  return `${op}(${given.map(([name, value]) => `${name}=${brief(value)}`).join(", ")})`;
}

export function showStatus(status, job) {
  const { stats } = status;
  const goesOn = stats && stats.rows_in >= recent.at(-1)?.stats?.rows_in;
  recent = [...(goesOn ? recent.slice(-4) : []), { ...status, at: performance.now() }];

  $("store").title = status.store ?? "";
  $("store").textContent = (status.store ?? "no store").replace(/^store \/.*\//, "store ");
  $("condition").className = status.running ? "running" : "";
  $("condition").textContent = (status.failed ? "Failed" : status.running ? "Running" : "Stopped") +
    (status.commit > 0 ? `, at commit ${brief(status.commit)}` : "");
  const counts = [
    ["rows", brief(status.rows)],
    ["keys", brief(status.keys)],
    ["held", brief(status.held)],
    ...(stats ? [
      ["rejected", brief(stats.rows_rejected)],
      ["input waiting", stats.bytes_behind == null ? "–" : size(stats.bytes_behind)],
      ["memory", size(status.memory)],
    ] : []),
  ];
  patch($("counts"), counts.map(([name, text]) => el("div", {}, el("dt", {}, name), el("dd", {}, text))));
  if (!job) return;
  const head = ["stage", "operator", "input", ...(stats ? ["rows a second"] : [])];
  patch($("stages"), table(head, job.stages.map(({ name, operator, input }) => [
    name, asCode(operator), input.join(", "), rate((it) => it.stages?.[name]?.rows_in),
  ].slice(0, head.length))));
}

export function showShards({ error, workers, shards }) {
  const title = el("h2", {}, workers ? "Load by worker and shard" : "Keys by shard");
  if (error) return patch($("workers"), title, note(sentence(error), true));
  if (!workers) {
    const describe = (i) => ["w0", `shard ${i}: ${brief(shards[i].keys)} keys, ${size(shards[i].bytes)}`];
    return patch($("workers"), title,
      bars("shards", "Keys by shard", shards.map(({ keys }) => keys ?? 0), describe),
      note("A running job shows its load here."));
  }
  const sorted = [...shards].sort((a, b) => a.worker - b.worker);
  const describe = (i) => {
    const { shard, worker, load } = sorted[i];
    return [`w${worker % 4}`, `shard ${shard}, worker ${worker}: ${percent(load)}`];
  };
  const rows = workers.shards.map((count, worker) => [
    el("span", {}, el("span", { class: `w${worker % 4}` }, "■ "), `worker ${worker}`),
    `${count} shards`,
    `${percent(shards.reduce((sum, it) => sum + (it.worker === worker ? it.load : 0), 0))} of the recent rows`,
  ]);
  const hot = workers.hot_key &&
    `Key ${workers.hot_key.join(", ")} has ${percent(workers.hot_key_load)} of the rows, which no move can help.`;
  patch($("workers"), title,
    bars("shards", "Load by shard", sorted.map(({ load }) => load), describe),
    table([], rows), hot && note(hot));
}
