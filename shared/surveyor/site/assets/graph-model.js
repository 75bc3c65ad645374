// The pages that have been visited, as a forest: each hangs from the page whose link led to it.

import { sum } from "./format.js";
import { hostJournal, rerouteJournal } from "./store.js";
import { stateAfter } from "./visits.js";

/**
 * The pages of `hosts`, from about `budget` visits at most. `whole` is false if that left some out.
 * Where one was reached through a host that is not drawn, the other hosts are loaded too, so that its path is whole.
 */
export async function loadPages(head, hosts, budget) {
  const [{ rows, whole }, reroutes] = await Promise.all([loadRows(head, hosts, budget), rerouteJournal(head).slice()]);
  let byName = pagesByName(rows, reroutes);
  if ([...byName.values()].some((page) => page.parent && !byName.has(page.parent))) {
    const others = await loadRows(
      head,
      head.hosts.filter((host) => !hosts.includes(host)),
      budget,
    );
    byName = pagesByName([...rows, ...others.rows], reroutes);
  }
  const names = new Set(hosts.map((host) => host.host));
  return { pages: forest(byName).filter((page) => names.has(page.host)), whole };
}

/** The budget is shared among the hosts by size. The earliest visits come first, so that no page lacks its parent. */
async function loadRows(head, hosts, budget) {
  const journals = hosts.flatMap((host) =>
    ["read", "skipped", "decided"].map((kind) => [host.host, hostJournal(head, host, kind)]),
  );
  const share = Math.min(budget / sum(journals.map(([, journal]) => journal.length)), 1);
  const rows = await Promise.all(
    journals.map(async ([host, journal]) => {
      const some = await journal.slice(0, Math.ceil(journal.length * share));
      return some.map((row) => Object.assign(row, { host }));
    }),
  );
  return { rows: rows.flat(), whole: share === 1 };
}

/** Each page is the visit that decides its state, at the place in the graph where the survey now has it. */
function pagesByName(rows, reroutes) {
  const byName = new Map();
  for (const row of rows.sort((a, b) => a.entry - b.entry)) {
    row.state = stateAfter(row);
    if (row.state || !byName.get(row.page)?.state) byName.set(row.page, row);
  }
  for (const { page, depth, parent } of reroutes) Object.assign(byName.get(page) ?? {}, { depth, parent });
  return byName;
}

/** Pages in depth-first order, so that related pages are neighbours. */
function forest(byName) {
  const pages = [...byName.values()];
  for (const page of pages) page.children = [];
  for (const page of pages) byName.get(page.parent)?.children.push(page);
  const seen = new Set();
  const roots = pages.filter((page) => !byName.has(page.parent));
  // After the true roots, any page left over is on a loop, which a change of seeds can leave.
  for (const root of [...roots, ...pages]) if (!seen.has(root)) branch(root, seen);
  for (const page of seen)
    for (const child of page.children) {
      child.from = page;
      // The survey counts a page that a sitemap lists as one hop from a seed. A redirect is no hop.
      child.depth = Math.max(child.depth, page.depth + (page.state === "moved" ? 0 : 1));
    }
  return [...seen];
}

/** A page and all that lie beyond it, depth first. */
export function branch(root, seen = new Set()) {
  for (const stack = [root]; stack.length;) {
    const page = stack.pop();
    seen.add(page);
    page.children = page.children.filter((child) => !seen.has(child));
    for (let n = page.children.length; n--;) stack.push(page.children[n]);
  }
  return seen;
}

export function pathTo(page) {
  const path = [];
  for (let step = page; step; step = step.from) path.push(step);
  return path.reverse();
}

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
