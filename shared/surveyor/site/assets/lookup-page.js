// One URL's record: its text or why there is none, what changed, its visits, and the links followed to it and from it.

import { attempt, byId, command, el, fetchMore, fill, inSteps, link, notice, part, table } from "./dom.js";
import {
  address,
  epoch,
  hostLink,
  lookupAddress,
  number,
  shellWord,
  shortUrl,
  stamp,
  time,
  urlLink,
  visitTime,
} from "./format.js";
import { historyOf, sameVersion } from "./history.js";
import { NO_HASHING, WIDTH, canHash, isIncluded, openLedger } from "./ledger.js";
import { alarm, blankPlate, plate, withdrawnPlate } from "./plate.js";
import { SOURCE, hostJournal, latest, readHead } from "./store.js";
import { loadSurface, spellings } from "./urls.js";
import { whatChanged } from "./versions.js";
import { fateWords, movedTo, outcomeMark, stateAfter, statusWords } from "./visits.js";

const BUNDLES_AT_ONCE = 2; // each is a few hundred kilobytes
const LINKS_AT_ONCE = 30;
const SITE_FILES_SEARCHED = 500; // of the latest requests, which the index does not cover
const LINKERS_KEPT = 20; // by the index

const asked = new URLSearchParams(location.search);
const bundlesOf = (indexes) => [...new Set(indexes.map((index) => Math.floor(index / WIDTH)))];

async function answer(typed) {
  const [head, surface, ledger] = await Promise.all([readHead(), loadSurface(), openLedger()]);
  const url = surface.normalise(typed);
  if (!url) return notice("That is not an http or https URL.");
  if (!canHash) return notice(`${NO_HASHING}. Without it, a URL cannot be found in the index.`);
  const warning = head.size > 0 && ledger.fault && alarm(`Do not trust this record. ${ledger.fault}`);
  const host = head.hosts.find((each) => each.host === new URL(url).hostname);
  const history = await find(url, surface, ledger);
  if (!history) return [warning, await unknown(url, surface, head, host), await withoutQuery(url, surface, ledger)];
  const found = history.url;
  const exact = [url, typed, !typed.includes("://") && url.replace("https:", "http:")].includes(found);
  const state = stateAfter((await history.deciding())?.visit ?? {});
  const obstacle = await surface.obstacle(found, host, { isKnown: true, state });
  const context = { obstacle, isSeed: surface.isSeed(found), host };
  return [
    warning,
    !exact && notice("We have no record of that very address. This one is nearest."),
    await record(history, context),
  ];
}

async function find(url, surface, ledger) {
  for (const spelling of spellings(url)) {
    const history = await historyOf(ledger, spelling);
    if (history.isKnown || surface.isSeed(spelling)) return history;
  }
  return null;
}

/** A query may name another page, so the address without it is only pointed to. */
async function withoutQuery(url, surface, ledger) {
  const near = url.includes("?") && (await find(url.split("?")[0], surface, ledger));
  return near && el("p", { id: "nearest" }, "The survey knows ", urlLink(near.url, near.url), ", without the query.");
}

async function unknown(url, surface, head, host) {
  const rules = host && [" See what we read of ", hostLink(host.host), ", what we left out, and its rules."];
  const siteFiles = host ? await latest([hostJournal(head, host, "files")], SITE_FILES_SEARCHED) : [];
  const file = siteFiles.find((row) => row.url === url);
  const purpose = file?.file === "sitemap" ? "a sitemap" : "rules";
  if (file) return notice(el("span.url", url), ` is not a page. It is read as ${purpose}.`, rules);
  const obstacle = await surface.obstacle(url, host);
  const why = obstacle ? `Left out: ${obstacle}.` : "No link to it has been followed, and it has not been visited.";
  const hosts = [" See ", link("host.html", "the hosts of this survey"), "."];
  return notice("We have no record of ", el("span.url", url), ". ", why, rules ?? hosts);
}

async function record(history, context) {
  const { url } = history;
  document.title = `${url} · Survey record`;
  const deciding = await history.deciding();
  const wanted = [...history.held, ...history.states].find((index) => String(index) === asked.get("entry"));
  const named = wanted !== undefined && (await history.entry(wanted));
  const chosen = named?.visit?.sha256 ? named : deciding;
  const isOlder = chosen?.index !== deciding?.index;
  const [top, visits, inward, outward] = await Promise.all([
    isOlder ? olderText(history, chosen, deciding) : latestText(history, deciding, context),
    gradually(
      history.indexes,
      (index) => history.entry(index),
      (some) => visitTable(some, chosen),
      "Show earlier visits",
    ),
    gradually(
      history.linked.toReversed(),
      (index) => linker(history, index),
      (some) => linkerList(some, url),
    ),
    history.linksFollowed(isOlder ? chosen.index : Infinity),
  ]);
  const main = [
    top,
    await whatChanged(history, chosen),
    history.indexes.length > 0 && part("visits", "Visits and versions", visits),
    deciding?.visit.sha256 &&
      part(
        "afresh",
        "Compare it with the page as it is now",
        command(`surveyor verify ${shellWord(url)} --from ${shellWord(SOURCE)}`),
      ),
  ];
  return el("div.spread", el("div", main), margin(history, inward, outward, isOlder ? null : deciding));
}

// The text, or the reason that there is none

const said = ({ visit }) => [outcomeMark(visit), el("br"), visitTime(visit)];

async function latestText(history, deciding, context) {
  const last = await history.lastVisit();
  if (!deciding?.visit.sha256) {
    const isSound = !deciding || history.ledger.fault || (await isIncluded(deciding, history.ledger));
    const warning = !isSound && alarm("Do not trust this record. It is not in the signed ledger.");
    return [warning, await whyNoText(history, deciding, last, context)];
  }
  return [
    el("h2.unseen", "Its text"),
    context.obstacle && notice(`It is not revisited: ${context.obstacle}.`),
    last.index > deciding.index && notice("The latest visit failed, so this text stands. ", said(last)),
    await plate(deciding, history.ledger),
  ];
}

async function whyNoText(history, deciding, last, { obstacle, isSeed, host }) {
  const { url } = history;
  const state = deciding && stateAfter(deciding.visit);
  if (!last && history.indexes.length && (await history.entry(history.indexes[0])).visit.sitemap)
    return blankPlate(url, "A sitemap. It is read for its links, and its text is not kept.");
  const lastText = await history.lastText();
  const withdrawal = lastText && (await history.withdrawalAfter(lastText));
  if (withdrawal) return withdrawnPlate(withdrawal);
  const blank = (words) =>
    blankPlate(url, words, last && said(deciding ?? last), lastText && "Its earlier texts are among its visits below.");
  const target = state === "moved" && movedTo(deciding.visit);
  if (state === "moved") return blank(target ? ["Moved to ", urlLink(target, target)] : "Moved.");
  if (obstacle) return blank(`Left out: ${obstacle}.`);
  if (state === "gone" && lastText) return blank("Gone. We hold no current text of it.");
  if (last && last.visit.elapsed_ms !== null) return blank("We hold no text of it. ");
  if (state === "outside" || !host?.waiting) return blank("Left out: it is outside today’s settings.");
  const closed = host.origins.find((each) => url.startsWith(`${each.origin}/`))?.closed;
  const how = isSeed ? "It is a seed" : "A link to it was followed";
  const words = `Waiting for its turn. ${how}, but it has not been visited yet.`;
  return blankPlate(url, words, closed && `Its site is closed to us: ${closed}.`);
}

async function olderText(history, chosen, deciding) {
  const isLatest = sameVersion(chosen, deciding);
  const withdrawal = !isLatest && (await history.withdrawalAfter(chosen));
  if (withdrawal) return withdrawnPlate(withdrawal);
  return [
    el("h2.unseen", "Its text"),
    !isLatest &&
      notice("This is an earlier version. ", link(lookupAddress(history.url), "See how the page stands now"), "."),
    await plate(chosen, history.ledger),
  ];
}

// Visits and links

/** Entries are fetched a few bundles at a time, as the reader asks for them. */
function gradually(indexes, read, draw, words) {
  const items = [];
  async function grow(shown) {
    const left = indexes.slice(shown);
    const bundles = bundlesOf(left).slice(0, BUNDLES_AT_ONCE);
    const found = await Promise.all(left.filter((index) => bundles.includes(Math.floor(index / WIDTH))).map(read));
    items.splice(shown, found.length, ...found);
    return [items.length, draw(items)];
  }
  return fetchMore(indexes.length, grow, words);
}

function visitTable(entries, chosen) {
  const version = ({ index, visit }) => {
    const href = lookupAddress(visit.url, { entry: index });
    return (
      visit.sha256 &&
      el("a.digest", { href, "aria-current": index === chosen?.index || null }, visit.sha256.slice(0, 12))
    );
  };
  const columns = [
    ["Time (UTC)", "when wide", ({ visit }) => time(epoch(visit.fetched_at), stamp(epoch(visit.fetched_at)))],
    ["Outcome", "", ({ visit }) => outcomeMark(visit)],
    ["Status", "number", ({ visit }) => statusWords(visit.status, visit.elapsed_ms !== null)],
    ["Version", "", version],
    ["Entry", "number named", ({ index }) => number(index)],
  ];
  return table(
    columns,
    entries.filter(({ visit }) => visit.type === "visit"),
  );
}

/** The page or sitemap whose entry followed a link here, and whether that still holds. Null if the index is wrong. */
async function linker(target, index) {
  const { visit } = await target.ledger.entry(index);
  const leadsHere = (links) => links.some((url) => target.isAt(url));
  if (!leadsHere([...(await target.ledger.links(visit)), movedTo(visit)])) return null;
  if (visit.sitemap) return { url: visit.url, remark: "a sitemap" };
  const history = await historyOf(target.ledger, visit.url);
  const deciding = await history.deciding();
  const movedHere = Boolean(deciding) && target.isAt(movedTo(deciding.visit));
  const dropped = !leadsHere(await history.linksFollowed());
  const fate = deciding && fateWords(deciding.visit);
  const remark = movedHere ? "moved here" : fate ? `it ${fate}` : dropped && "not followed at its latest reading";
  return { url: visit.url, remark };
}

const distinct = (linkers) => [...new Map(linkers.filter(Boolean).map((each) => [each.url, each])).values()];

function linkItem({ url, remark }, page) {
  return el("li", urlLink(url, shortUrl(url, page)), remark && el("span.note", ` (${remark})`));
}

const linkerList = (linkers, page) =>
  el(
    "ul.addresses",
    distinct(linkers).map((each) => linkItem(each, page)),
  );

function margin({ url, indexes, linked }, inward, outward, deciding) {
  const section = (id, heading, ...body) => el("section", { id }, el("h2.label", heading), body);
  const host = new URL(url).hostname;
  const original = el("a", { href: url, rel: "nofollow noreferrer" }, "Open the original");
  const graph = indexes.length > 0 && [
    ", or ",
    link(address("graph.html", { host, page: url }), "find it in the graph"),
  ];
  const list = (some) =>
    el(
      "ul.addresses",
      some.map((each) => linkItem({ url: each }, url)),
    );
  const fate = outward.length > 0 && deciding && stateAfter(deciding.visit) !== "moved" && fateWords(deciding.visit);
  const partial =
    linked.length >= LINKERS_KEPT && el("p.note.after", "Of many links, the index keeps the first and the latest.");
  return el(
    "div.margin",
    section("original", "The page", el("p.note", original, graph, ". Its host is ", hostLink(host), ".")),
    section(
      "outward",
      "Links followed from it",
      fate && el("p.note.warn", `The page ${fate}. These are the links that it had.`),
      outward.length ? inSteps(outward, LINKS_AT_ONCE, list) : el("p.empty", "None."),
    ),
    section("inward", "Links followed to it", linked.length ? inward : el("p.empty", "None."), partial),
  );
}

const typed = asked.get("url")?.trim();
byId("url").value = typed ?? "";
if (typed) {
  fill(byId("content"), el("p.empty", "Looking…"));
  attempt(async () => {
    fill(byId("content"), await answer(typed).finally(() => fill(byId("content"))));
    byId(location.hash.slice(1))?.scrollIntoView();
  });
}
