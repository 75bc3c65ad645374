// One page's entries in the ledger, found through the URL index (see ledger/url_index.py).

import { digestOf } from "./ledger.js";
import { Damage } from "./store.js";
import { identity } from "./urls.js";
import { movedTo, stateAfter } from "./visits.js";

const NAME_DIGITS = 12;
const FALLBACKS = { 4: 1, 5: 3 }; // for a row from an earlier release, which lacks these cells
const SOURCES_TRIED = 20;

export async function historyOf(ledger, url) {
  const name = (await digestOf(identity(url))).slice(0, NAME_DIGITS);
  const rows = [];
  for (let depth = 0; ledger.size && depth < NAME_DIGITS; depth++) {
    const file = await ledger.indexFile(name.slice(0, depth));
    rows.push(...file.rows.filter((row) => row.startsWith(name)).map((row) => row.split("|")));
    if (!file.below.includes(name[depth])) break;
  }
  return new History(ledger, url, rows);
}

/** Each list of ledger indexes is newest first. docs/proof.md describes a row's cells. */
class History {
  constructor(ledger, url, rows) {
    const column = (n) => {
      const postings = rows.flatMap((row) => (row[n] ?? row[FALLBACKS[n]]).split(",").filter(Boolean));
      const indexes = new Set(postings.map((posting) => parseInt(posting)));
      return [...indexes].filter((index) => index < ledger.size).sort((a, b) => b - a);
    };
    const [held, other, linked, states, arrivals] = [1, 2, 3, 4, 5].map(column);
    Object.assign(this, { ledger, url, held, linked, states, arrivals });
    this.indexes = [...held, ...other].sort((a, b) => b - a);
    this.isKnown = this.indexes.length + linked.length > 0;
  }

  isAt(url) {
    return identity(url ?? "") === identity(this.url);
  }

  /** The index is only a hint, so each entry's own URL is checked. */
  async entry(index) {
    const entry = await this.ledger.entry(index);
    if (!this.isAt(entry.visit.url)) throw new Damage(`the index names entry ${index}, which is another page’s`);
    return entry;
  }

  async #find(indexes, fits) {
    for (const index of indexes) {
      const entry = await this.entry(index);
      if (fits(entry.visit)) return entry;
    }
    return null;
  }

  lastVisit() {
    return this.#find(this.indexes, (visit) => visit.type === "visit");
  }

  /** The latest visit that named a text, whether or not that is still current. */
  lastText() {
    return this.#find(this.held, (visit) => visit.sha256);
  }

  /** The visit that decides whether the page is current, or null if none does. */
  deciding() {
    return this.#find(
      [...new Set([...this.indexes, ...this.states])].sort((a, b) => b - a),
      stateAfter,
    );
  }

  /** The withdrawal that deleted this entry's text, or null. */
  withdrawalAfter({ index }) {
    const later = this.states.filter((each) => each > index);
    return this.#find(later, (visit) => visit.outcome === "withdrawn");
  }

  /**
   * The links followed at the latest visit, up to `last`, that parsed the page, with any that were followed since.
   * A visit that failed, or was answered 304, has no links of its own.
   */
  async linksFollowed(last = Infinity) {
    const since = [];
    for (const index of this.indexes.filter((each) => each <= last)) {
      const { visit } = await this.entry(index);
      if (visit.links === null && !visit.links_sha256) continue;
      since.unshift(await this.ledger.links(visit));
      if (visit.type === "visit") break;
    }
    return [...new Set(since.flat())];
  }

  /** Its own readings, newest first, without those of a text that turned out to be a maintenance page. */
  async *readings() {
    let [restored, falseText] = [null, null];
    for (const index of this.states) {
      const entry = await this.entry(index);
      const { type, outcome, reason, sha256 } = entry.visit;
      if (type !== "visit" || !stateAfter(entry.visit)) continue;
      if (restored && sha256) [restored, falseText] = [null, sha256 === restored ? null : sha256];
      if (sha256 && sha256 === falseText) continue;
      if (sha256) falseText = null;
      if (outcome === "restored" && reason === "maintenance") restored = sha256;
      yield entry;
    }
  }

  /** The first reading of each version since any withdrawal, oldest first, including those from before it moved here. */
  async versions() {
    await Promise.all(this.states.map((index) => this.entry(index))); // so that the bundles are fetched side by side
    const texts = [];
    let absentAt = null;
    for await (const entry of this.readings()) {
      if (entry.visit.outcome === "withdrawn") return distinctVersions(texts);
      if (entry.visit.sha256) texts.unshift(entry);
      absentAt = entry.visit.sha256 ? null : (absentAt ?? entry.index);
    }
    const former = texts.length > 0 && (await this.#former(texts[0], absentAt ?? -1));
    return distinctVersions([...(former ? await former.versions() : []), ...texts]);
  }

  /** The history of the page whose move explains this one's first text. The rule is that of ledger/lineage.py. */
  async #former(first, absentAt) {
    const [found, seen, targets] = [[], new Set([identity(this.url)]), [[this, -1]]];
    for (const [target, ledOnAt] of targets)
      for (const index of target.arrivals) {
        if (seen.size > SOURCES_TRIED) break;
        const { visit } = await this.ledger.entry(index);
        if (!target.isAt(movedTo(visit)) || seen.has(identity(visit.url))) continue;
        seen.add(identity(visit.url));
        const source = await historyOf(this.ledger, visit.url);
        const { text, redirects } = await source.#departure();
        const move = redirects.find((entry) => target.isAt(movedTo(entry.visit)));
        const movedAt = move ? Math.max(move.index, ledOnAt) : -1;
        const isSame = text?.visit.sha256 === first.visit.sha256;
        if (move && !text) targets.push([source, movedAt]);
        else if (text && movedAt > absentAt && text.index < first.index && (isSame || movedAt < first.index))
          found.push({ source, isSame, index: text.index });
      }
    return found.sort((a, b) => b.isSame - a.isSame || b.index - a.index)[0]?.source;
  }

  /** Its last text, unless that was withdrawn, and the redirects that took its place, oldest first. */
  async #departure() {
    const since = [];
    for await (const entry of this.readings()) {
      if (entry.visit.outcome === "withdrawn") break;
      if (entry.visit.sha256) {
        const end = since.findIndex((later) => !movedTo(later.visit));
        return { text: entry, redirects: end < 0 ? since : since.slice(0, end) };
      }
      since.unshift(entry);
    }
    return { text: null, redirects: since };
  }
}

/** A move by itself changes the canonical address and the relative links, so across one only texts are compared. */
export const sameVersion = ({ visit: a }, { visit: b }) =>
  a.sha256 === b.sha256 && (identity(a.url) !== identity(b.url) || (a.meta_sha256 ?? null) === (b.meta_sha256 ?? null));

const distinctVersions = (entries) => entries.filter((entry, n) => !n || !sameVersion(entry, entries[n - 1]));
