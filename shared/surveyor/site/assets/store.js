// Reading the public store, which lies wherever this page does: its files, the site's head, and the journals.

import { LastingError, attempt, pause } from "./dom.js";

const HEAD_VERSION = 3;
const TIMEOUT_MS = 60_000;

/** What `surveyor verify --from` calls SOURCE. */
export const SOURCE = new URL(".", location.href).href.slice(0, -1);

/** The store answered, but what it holds is missing or malformed. */
export class Damage extends LastingError {}

let skew = 0;

/** By the store's clock where the reader's is well off it: a wrong clock must not make a survey look stalled. */
export const now = () => Date.now() / 1000 + (Math.abs(skew) > 30 ? skew : 0);

async function request(key, cache) {
  const response = await fetch(key, { cache, signal: AbortSignal.timeout(TIMEOUT_MS) });
  // S3 answers 403 for a missing key to those who may not list the bucket.
  if (response.status === 404 || response.status === 403) return null;
  if (!response.ok) throw new Error(`${key} answered ${response.status}`);
  return response;
}

/** Null if there is no such file. A plain file server names no caching, so by default every file is revalidated. */
export async function bytes(key, cache = "no-cache") {
  const response = await request(key, cache);
  return response && new Uint8Array(await response.arrayBuffer());
}

export const decode = (data) => new TextDecoder().decode(data);

export async function text(key) {
  const data = await bytes(key);
  return data && decode(data);
}

/** For a file that another file names. */
export async function required(key) {
  const found = await text(key);
  if (found === null) throw new Damage(`${key} is missing`);
  return found;
}

export function parse(written, name) {
  try {
    return JSON.parse(written);
  } catch {
    throw new Damage(`${name} is malformed`);
  }
}

export const json = async (key) => parse(await required(key), key);

/** `load(key)` once for each key. A failure is not remembered, so the next call tries again. */
export function cached(load) {
  const promises = new Map();
  return (key) => {
    if (!promises.has(key)) {
      promises.set(key, load(key));
      promises.get(key).catch(() => promises.delete(key));
    }
    return promises.get(key);
  };
}

/** See site/head.py. */
export async function readHead() {
  const response = await request("site/head.json", "no-cache");
  if (!response) throw new Error("site/head.json is missing");
  skew = Date.parse(response.headers.get("Date")) / 1000 - Date.now() / 1000 || 0;
  const head = parse(await response.text(), "site/head.json");
  if (head.v > HEAD_VERSION) throw new LastingError("the site has been upgraded, so reload this page");
  if (head.v !== HEAD_VERSION) throw new Error("the site is being remade");
  return { ...head, recent: head.recent.map(visitRow) };
}

/** Call `show` with the head now, and again every few seconds while the page is in view. */
export async function follow(show) {
  for (let seconds = 2; ;) {
    await attempt(async () => {
      const head = await readHead();
      seconds = Math.min(Math.max((head.terms?.tick_seconds ?? 0) / 12, 2), 15);
      await show(head);
    });
    await pause(seconds);
    if (document.hidden)
      await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
  }
}

// The rows of journals, with their fields in the order that site/journal.py gives them.

function visitRow([entry, at, url, outcome, reason, status, bytes, requested, depth, page, parent, early]) {
  return { entry, at, url, outcome, reason, status, bytes, requested, depth, page, parent, early };
}

function fileRow([entry, at, url, file, failure, status, bytes]) {
  return { entry, at, url, file, failure, status, bytes, requested: true };
}

function changeRow([foundBy, entry, change, at, url, outcome, reason, earlier, earlierAt, movedTo]) {
  return { foundBy, entry, change, at, url, outcome, reason, earlier, earlierAt, movedTo };
}

const rerouteRow = ([page, depth, parent]) => ({ page, depth, parent });

/** An append-only list: numbered chunks, then the rows that are still in the head. */
class Journal {
  #filed;
  #tail;
  #chunkRows;
  #chunk;
  #named;

  constructor(head, name, named) {
    ({ filed: this.#filed, rows: this.#tail } = head.journals[name] ?? { filed: 0, rows: [] });
    this.#chunkRows = head.chunk_rows;
    this.#chunk = cached(async (n) => (await required(`${head.folder}/${name}-${n}.jsonl`)).trim().split("\n"));
    this.#named = named;
    this.length = this.#filed + this.#tail.length;
  }

  /** Oldest first. Only the chunks that hold these rows are fetched. */
  async slice(start = 0, end = this.length) {
    const size = this.#chunkRows;
    const [from, to] = [Math.max(start, 0), Math.min(end, this.#filed)];
    const first = Math.floor(from / size);
    const numbers = Array.from({ length: from < to ? Math.ceil(to / size) - first : 0 }, (_, n) => first + n);
    const lines = (await Promise.all(numbers.map((number) => this.#chunk(number)))).flat();
    // The last chunk may have grown since the head was read.
    const filed = lines.slice(from - first * size, to - first * size).map((line) => parse(line, "a journal"));
    const tail = this.#tail.slice(Math.max(from - this.#filed, 0), Math.max(end - this.#filed, 0));
    return [...filed, ...tail].map(this.#named);
  }
}

/** `kind` is read, unchanged or skipped for requests for pages, decided for other visits, or files for site files. */
export const hostJournal = (head, host, kind) =>
  new Journal(head, `${host.folder}/${kind}`, kind === "files" ? fileRow : visitRow);

/** `kind` is added or altered. */
export const changeJournal = (head, kind) => new Journal(head, kind, changeRow);

export const rerouteJournal = (head) => new Journal(head, "rerouted", rerouteRow);

/** The latest rows of several journals together, newest first. */
export async function latest(journals, count) {
  const tails = await Promise.all(journals.map((journal) => journal.slice(journal.length - count)));
  return tails
    .flat()
    .reverse()
    .sort((a, b) => (b.foundBy ?? b.entry) - (a.foundBy ?? a.entry))
    .slice(0, count);
}
