// The part of a page's record that lists its versions and compares any two of them.

import { difference } from "./diff.js";
import { attempt, el, fill, part } from "./dom.js";
import { address, epoch, shortUrl, stamp } from "./format.js";
import { WIDTH } from "./ledger.js";

const MOST_BUNDLES = 8; // past this, versions are compared only on request

const asked = new URLSearchParams(location.search);

/** Null for a page with one version. `chosen` is the entry whose text is shown. */
export async function whatChanged(history, chosen) {
  const indexes = [...history.states, ...history.arrivals];
  if (indexes.length < 2) return null;
  const body = el("div");
  async function compare() {
    const versions = await history.versions();
    fill(body, versions.length > 1 ? await comparison(history, versions, chosen) : el("p.empty", "Nothing."));
    return versions.length > 1;
  }
  if (new Set(indexes.map((index) => Math.floor(index / WIDTH))).size > MOST_BUNDLES && !asked.has("against"))
    fill(body, el("button.quiet", { type: "button", onclick: () => attempt(compare) }, "Compare its versions"));
  else if (!(await compare())) return null;
  return part("changes", "What changed", body);
}

/** A menu for each of two versions, and their difference. The choice is kept in the address. */
async function comparison(history, versions, chosen) {
  const position = (index) => versions.findLastIndex((entry) => entry.index <= index);
  const to = Math.max(position(Number(asked.get("to") ?? chosen?.index ?? Infinity)), asked.has("to") ? 0 : 1);
  const from = Math.max(asked.has("against") ? position(Number(asked.get("against"))) : to - 1, 0);
  const result = el("div");
  const picked = () => menus.map((menu) => versions[menu.selectedIndex]);
  async function show() {
    const pair = picked();
    const nodes = await difference(...pair, history.ledger);
    if (picked().every((entry, n) => entry === pair[n])) fill(result, nodes);
  }
  function onchange() {
    const [against, to] = picked().map((entry) => entry.index);
    window.history.replaceState(null, "", address("page.html", { ...Object.fromEntries(asked), against, to }));
    attempt(show);
  }
  function option({ visit }) {
    const when = stamp(epoch(visit.read_at ?? visit.fetched_at), { seconds: false });
    const where = history.isAt(visit.url) ? "" : ` · at its former address, ${shortUrl(visit.url, history.url)}`;
    return el("option", `${when} · ${visit.sha256.slice(0, 8)}${where}`);
  }
  const menus = [from, to].map((selectedIndex) =>
    Object.assign(el("select", { onchange }, versions.map(option)), { selectedIndex }),
  );
  await show();
  return [
    el("p.versions", el("label", el("span.label", "From"), menus[0]), el("label", el("span.label", "To"), menus[1])),
    el("p.note", "Each time, in UTC, is when we first read that version. The site changed it some time before."),
    result,
  ];
}
