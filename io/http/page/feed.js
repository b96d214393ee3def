/** Asks the API again and again. It rests ten times as long as an answer took, to spare the job. */
export class Feed {
  #timer;
  #turn = 0;
  #shown;
  /** The newest commit that is known of. An answer from an older one is asked for again. */
  static commit = 0;

  /**
   * `route` gives what to ask for, or null. `show` gets the answer, which may have an `error`.
   * The same route is not asked for again until `version` gives something new.
   */
  constructor(route, show, version = () => performance.now()) {
    Object.assign(this, { route, show, version });
  }

  /** Drops what is shown, and any answer that is on its way. `ask` must follow. */
  forget() {
    ++this.#turn;
    this.#shown = undefined;
  }

  async ask() {
    clearTimeout(this.#timer);
    const turn = ++this.#turn;
    const start = performance.now();
    const [route, commit] = [this.route(), Feed.commit];
    const wanted = `${this.version()} ${route}`;
    const asks = route !== null && wanted !== this.#shown && !(document.hidden && this.#shown);
    const answer = asks ? await get(route) : null;
    if (turn !== this.#turn) return;
    const rest = Math.min(15000, Math.max(1000, 10 * (performance.now() - start)));
    this.#timer = setTimeout(() => this.ask(), rest);
    if (route === null) this.#shown = undefined;
    if (!answer) return;
    this.#shown = answer.error || answer.commit < commit ? "unsettled" : wanted;
    this.show(answer);
  }
}

/** A whole number that a double would round stays as its digits. */
const exactly = (_, value, read) =>
  typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(read?.source) ? read.source : value;

async function get(route) {
  // A page that was opened with a password in its address may not repeat that.
  const url = Object.assign(new URL(`api/${route}`, location), { username: "", password: "" });
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(15000) });
    return { status: response.status, ...JSON.parse(await response.text(), exactly) };
  } catch {
    return { error: "the server does not answer. It ends with its job; `stillwell serve` shows a store after that" };
  }
}

export const query = (pairs) => new URLSearchParams(pairs.filter(([, value]) => value != null));

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
