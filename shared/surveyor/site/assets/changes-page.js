// Recent changes: pages that were added, changed, moved, gone or withdrawn, newest first.

import { attempt, byId, el, fetchMore, fill, link, table } from "./dom.js";
import { address, capital, lookupAddress, shortUrl, stamp, sum, time, urlLink } from "./format.js";
import { changeJournal, latest, readHead } from "./store.js";
import { outcomeMark, reasonWords } from "./visits.js";

const FIRST_ROWS = 50;
const VIEWS = [
  { name: null, words: "Everything", kinds: ["altered", "added"] },
  { name: "altered", words: "Without added pages", kinds: ["altered"] },
];

/** `rows` are newest first. Of those about one entry the newest counts, and it may only take the others back. */
function inForce(rows) {
  const byEntry = new Map(rows.toReversed().map((row) => [row.entry, row]));
  return [...byEntry.values()].filter((row) => row.change).sort((a, b) => b.entry - a.entry);
}

function details(row) {
  if (row.change === "changed")
    return link(`${lookupAddress(row.url, { against: row.earlier, to: row.entry })}#changes`, "What changed");
  if (row.change === "moved") return row.movedTo && ["to ", urlLink(row.movedTo, shortUrl(row.movedTo, row.url))];
  if (row.change === "withdrawn") return row.reason && reasonWords(row.reason);
  return row.change === "gone" && outcomeMark(row);
}

const minute = (moment) => time(moment, stamp(moment, { seconds: false }));
const COLUMNS = [
  ["Page", "wide", (row) => urlLink(row.url)],
  ["Change", "change", (row) => el(`strong.${row.change}`, capital(row.change))],
  ["Details", "outcome", details],
  ["Seen (UTC)", "when named", (row) => minute(row.at)],
  ["Previous reading", "when named", (row) => row.earlierAt && minute(row.earlierAt)],
];

attempt(async () => {
  const head = await readHead();
  const view = VIEWS.find(({ name }) => name === new URLSearchParams(location.search).get("show")) ?? VIEWS[0];
  const journals = view.kinds.map((kind) => changeJournal(head, kind));
  const total = sum(journals.map((journal) => journal.length));
  // The browser keeps these for a reader who comes back: how many rows were shown, and which link was followed.
  const remember = (facts) => history.replaceState({ ...history.state, ...facts }, "");
  const links = () => [...byId("content").querySelectorAll("tbody a")];
  let listed = 0;
  async function grow(shown) {
    const rows = await latest(journals, shown ? shown * 4 : (history.state?.rows ?? FIRST_ROWS));
    const list = table(COLUMNS, inForce(rows));
    const firstNew = shown && list.tBodies[0].rows[listed]?.querySelector("a");
    listed = list.tBodies[0].rows.length;
    remember({ rows: Math.max(rows.length, FIRST_ROWS) });
    if (firstNew) setTimeout(() => firstNew.focus()); // once the list is in the page
    const onclick = ({ target }) => remember({ followed: target.closest("a")?.href });
    return [rows.length, el("div.visits", { onclick }, list)];
  }
  const tab = (each) =>
    el("a", { href: address("changes.html", { show: each.name }), "aria-current": each === view || null }, each.words);
  fill(byId("views"), VIEWS.map(tab));
  fill(byId("content"), total ? await fetchMore(total, grow, "Show older changes") : el("p.empty", "No change yet."));
  links()
    .find(({ href }) => href === history.state?.followed)
    ?.focus();
});
