// What changed between two versions of a page: the lines of its text, the words in those, and its metadata.

import { el, inSteps, notice } from "./dom.js";
import { count } from "./format.js";
import { digestOf } from "./ledger.js";
import { alarm, checked } from "./plate.js";
import { bytes, decode, parse } from "./store.js";

const MAX_EDITS = 2000; // past this, the part that differs is shown as replaced whole
const CONTEXT_LINES = 1;
const AT_ONCE = 30;
const HEADING = /^#{1,6} (.+)/;

/** A shortest edit script, as runs `{kind, items}` whose kind is same, removed or added (Myers, 1986). */
export function edits(old, fresh) {
  const shorter = Math.min(old.length, fresh.length);
  let [start, end] = [0, 0];
  while (start < shorter && old[start] === fresh[start]) start++;
  while (start + end < shorter && old.at(-1 - end) === fresh.at(-1 - end)) end++;
  const [a, b] = [old, fresh].map((items) => items.slice(start, items.length - end));
  const runs = [];
  const add = (kind, items) => {
    if (items.length && runs.at(-1)?.kind === kind) runs.at(-1).items.push(...items);
    else if (items.length) runs.push({ kind, items });
  };
  add("same", old.slice(0, start));
  let [x, y] = [0, 0];
  for (const [sameX, sameY] of [...commonItems(a, b), [a.length, b.length]]) {
    add("removed", a.slice(x, sameX));
    add("added", b.slice(y, sameY));
    add("same", a.slice(sameX, sameX + 1));
    [x, y] = [sameX + 1, sameY + 1];
  }
  if (end) runs.push({ kind: "same", items: old.slice(-end) });
  return runs;
}

/** The pairs of positions at which the two lists agree. `rounds[d][n]` is the furthest x on diagonal 2n - d. */
function commonItems(a, b) {
  const rounds = [];
  const goesDown = (d, n) => n === 0 || (n < d && rounds[d - 1][n - 1] < rounds[d - 1][n]);
  const startOf = (d, n) => (d === 0 ? 0 : goesDown(d, n) ? rounds[d - 1][n] : rounds[d - 1][n - 1] + 1);
  const trace = (d, n) => {
    const pairs = [];
    for (; d >= 0; n -= d && !goesDown(d, n), d--)
      for (let x = rounds[d][n] - 1; x >= startOf(d, n); x--) pairs.push([x, x - (2 * n - d)]);
    return pairs.reverse();
  };
  for (let d = 0; d <= MAX_EDITS && a.length && b.length; d++) {
    rounds.push(new Int32Array(d + 1));
    for (let n = 0; n <= d; n++) {
      let x = startOf(d, n);
      const diagonal = 2 * n - d;
      while (x < a.length && x - diagonal < b.length && a[x] === b[x - diagonal]) x++;
      rounds[d][n] = x;
      if (x >= a.length && x - diagonal >= b.length) return trace(d, n);
    }
  }
  return [];
}

/** Each changed passage, with the heading above it and the lines around it. */
function passages(old, fresh) {
  const runs = edits(...[old, fresh].map((text) => text.split("\n")));
  const found = [];
  let [heading, before, fenced] = [null, [], false];
  for (const [n, { kind, items }] of runs.entries()) {
    if (kind !== "same") {
      if (!n || runs[n - 1].kind === "same") found.push({ heading, before, removed: [], added: [], after: [] });
      found.at(-1)[kind] = items;
    } else {
      const lines = items.filter(Boolean);
      const after = found.length ? lines.splice(0, CONTEXT_LINES) : [];
      if (found.length) found.at(-1).after = after;
      before = lines.slice(-CONTEXT_LINES).filter((line) => !HEADING.test(line));
    }
    for (const line of kind === "removed" ? [] : items) {
      if (line.startsWith("```")) fenced = !fenced;
      if (!fenced) heading = HEADING.exec(line)?.[1] ?? heading;
    }
  }
  return found;
}

const words = (lines) => lines.join("\n").match(/\p{N}+(?:[.,]\p{N}+)+|[\p{L}\p{M}\p{N}_]+|\s+|./gsu) ?? [];

function side(kind, ...body) {
  return el(`p.${kind}`, el("span.unseen", kind === "added" ? "Added: " : "Removed: "), body);
}

function passage({ heading, before, removed, added, after }) {
  const runs = edits(words(removed), words(added));
  const marked = (kind, tag) =>
    runs.map((run) => (run.kind === "same" ? run.items.join("") : run.kind === kind && el(tag, run.items.join(""))));
  const context = (lines) => lines.length > 0 && el("p.context", lines.join("\n"));
  return el(
    "div.passage",
    heading && el("h3.note", `Under “${heading}”`),
    context(before),
    removed.length > 0 && side("removed", marked("removed", "del")),
    added.length > 0 && side("added", marked("added", "ins")),
    context(after),
  );
}

/** A version's text and metadata, and whether either fails a check. Texts of the first recipe have no metadata. */
async function load(entry, ledger) {
  const name = entry.visit.meta_sha256;
  const hasMeta = /^[0-9a-f]{64}$/.test(name);
  const [{ text, broken }, data] = await Promise.all([checked(entry, ledger), hasMeta && bytes(`meta/${name}`)]);
  const sound = Boolean(data) && (await digestOf(data)) === name;
  return {
    text,
    meta: sound ? parse(decode(data), `meta/${name}`) : null,
    broken: broken || (Boolean(data) && !sound),
  };
}

const FIELDS = { title: "Title", lang: "Language", canonical: "Canonical address", base: "Base", license: "Licence" };

/** Each part of a page's metadata, with its lines. */
const METADATA = {
  "What it declares": (meta) => Object.entries(FIELDS).map(([name, words]) => meta[name] && `${words}: ${meta[name]}`),
  "Its headings’ anchors": (meta) => (meta.sections ?? []).map(({ title, anchor }) => anchor && `${title} → #${anchor}`),
  "Links in its content": (meta) => (meta.links ?? []).map(({ text, href }) => `${text} → ${href}`),
};

/** For each part that differs, its heading and the lines that went and came. A line that moved does both. */
function metadataChanges(old, fresh) {
  const parts = Object.entries(METADATA).map(([heading, lines]) => {
    const runs = edits(...[old, fresh].map((meta) => lines(meta).filter(Boolean)));
    return [heading, runs.flatMap(({ kind, items }) => (kind === "same" ? [] : items.map((line) => [kind, line])))];
  });
  const draw = (some) => some.map(([kind, line]) => side(kind, el(kind === "added" ? "ins" : "del", line)));
  return parts
    .filter(([, changed]) => changed.length)
    .map(([heading, changed]) => el("div.passage.links", el("h3.note", heading), inSteps(changed, AT_ONCE, draw)));
}

/** Both versions are checked against the ledger, as a plate is. */
export async function difference(earlier, later, ledger) {
  const [old, fresh] = await Promise.all([earlier, later].map((entry) => load(entry, ledger)));
  if (old.text === null || fresh.text === null) return notice("One of these texts is no longer in the store.");
  const found = passages(old.text, fresh.text);
  const metadata = old.meta && fresh.meta ? metadataChanges(old.meta, fresh.meta) : [];
  const recipes = [earlier, later].map(({ visit }) => visit.recipe);
  const summary = found.length
    ? `${count(found.length, "passage differs", "passages differ")}.`
    : `The text is the same.${metadata.length ? " What differs is below." : ""}`;
  return [
    (old.broken || fresh.broken) && alarm("Do not trust this comparison. One of the versions fails a check."),
    recipes[0] !== recipes[1] &&
      notice(
        `We extracted these texts by different recipes, ${recipes.join(" and ")}. `,
        "A difference here may be ours alone, so it is not counted as a change by the site.",
      ),
    el(
      "p.note",
      summary,
      !(old.meta && fresh.meta) && " Links are not compared, since a version has no record of them.",
    ),
    el(
      "div.diff",
      inSteps(found, AT_ONCE, (some) => some.map(passage)),
      metadata,
    ),
  ];
}
