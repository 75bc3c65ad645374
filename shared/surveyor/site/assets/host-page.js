// A host's page, for its owner. With no name, the list of hosts.

import { attempt, byId, el, facts, fetchMore, fill, inSteps, link, notice, part, table } from "./dom.js";
import { address, capital, count, number, pathOf, relative, stamp, sum, time, urlLink } from "./format.js";
import { condition, gapWords, hostTable, paceWords, skippedOn } from "./hosts.js";
import { hostJournal, json, latest, now, readHead } from "./store.js";
import { fileMark, outcomeMark, statusWords } from "./visits.js";

const FIRST_ROWS = 15;
const RULES_AT_ONCE = 100;
const VIEWS = {
  all: ["All", "read", "unchanged", "skipped", "files"],
  read: ["Pages read", "read", "unchanged"],
  skipped: ["Pages skipped", "skipped"],
  files: ["Rules and sitemaps", "files"],
};

const asked = new URLSearchParams(location.search);

function hostList(head, unknown) {
  return [
    el("h1", "Hosts"),
    unknown
      ? notice(el("span.url", unknown), " has no pages in this survey. These hosts have.")
      : el("p.lede", "Choose yours to see what we fetched, what we skipped, and your robots.txt as we understood it."),
    hostTable(head.hosts, head.terms, now()),
  ];
}

async function hostPage(head, host) {
  const decisions = hostJournal(head, host, "decided");
  const [origins, left, requested, decided] = await Promise.all([
    Promise.all(host.origins.map((origin) => robots(head.terms.name, origin))),
    leftOut(host),
    requests(head, host),
    decisions.length > 0 && listing(host, [decisions], "Show older decisions"),
  ]);
  return [
    overview(host, head.terms),
    el(
      "div.halves",
      part("rules", "Your rules, as we understood them", origins),
      el(
        "div",
        part("reasons", "Why pages are skipped", skipReasons(host)),
        part("left-out", "Linked, but not read", left),
      ),
    ),
    requested,
    decided && part("decided", "Decided without a request", decided),
  ];
}

/** Another site’s robots.txt or sitemap may lie on a host that has no page in the survey. */
async function otherHostPage(head, host) {
  return [
    el("h1.name", host.host),
    el("p.lede", "We read no page of this host. Another site sent us here for its rules or its sitemap."),
    await requests(head, host),
  ];
}

function overview(host, terms) {
  const totals = [
    ["Current", number(host.read)],
    ["Waiting", number(host.waiting)],
    ["Skipped", number(skippedOn(host))],
    ["Cooldown", gapWords(host, terms)],
  ];
  const graph = link(address("graph.html", { host: host.host }), "see its graph");
  const ways = [link("manual.html#stop", "Slow us or stop us"), ", or ", graph, ". ", paceWords(terms)];
  return el(
    "div.overview",
    el("div", el("h1.name", host.host), el("p.note", condition(host, now()), ". ", ways)),
    el("dl.facts.totals", facts(totals)),
  );
}

async function robots(name, origin) {
  const { rules } = origin.rules ? await json(origin.rules) : { rules: [] };
  const lines = (some) => el("table.rules", el("tbody", some.map(ruleRow)));
  const wasRead = Boolean(origin.asked_at && origin.status) && !origin.closed;
  return el(
    "div.origin",
    el("h3.url", `${origin.origin}/robots.txt`),
    el("dl.facts", facts(robotsFacts(origin))),
    origin.redirected_to && el("p.note", "It redirects to ", el("span.url", origin.redirected_to), "."),
    origin.closed && notice(`We fetch no page here, because ${origin.closed}.`),
    rules.length > 0
      ? [
          el("p.note", `The lines addressed to ${name}${origin.closed ? ", from an earlier reading" : ""}:`),
          inSteps(rules, RULES_AT_ONCE, lines),
        ]
      : wasRead && el("p.empty", `It has no rule that binds ${name}.`),
  );
}

function robotsFacts({ asked_at: asked, next_at: next, status, redirected_to: redirected }) {
  const when = (moment) => [time(moment), el("br"), el("span.note", relative(moment, now()))];
  return [
    ["Last asked", asked ? when(asked) : "Not yet"],
    ["Answer", redirected ? `A redirect, then ${status ?? "none"}` : (status ?? "None")],
    ["Next reading", next === null ? "No longer asked" : next > now() ? when(next) : "Due now, before any page"],
  ];
}

function ruleRow({ place, text, ignored, note }) {
  const rule = el("code.url", ignored ? el("s", text) : text);
  return el("tr", el("th", { scope: "row" }, place), el("td", rule, note && el("div.note.warn", note)));
}

function countTable(rows) {
  const row = ([words, pages]) => el("tr", el("td", words), el("td.number", count(pages, "page")));
  return rows.length ? el("table", el("tbody", rows.sort((a, b) => b[1] - a[1]).map(row))) : el("p.empty", "None.");
}

function skipReasons(host) {
  const words = ([outcome, reason]) => outcomeMark({ outcome, reason });
  return countTable(Object.entries(host.skipped).map(([cause, pages]) => [words(cause.split("/")), pages]));
}

async function leftOut(host) {
  const { left_out: causes, sitemap } = host;
  async function row([pages, why, remedy, key]) {
    const first = key ? await json(key) : [];
    const items = first.map((url) => el("li", addressOn(host, url)));
    const summary = first.length < pages ? `Show the first ${number(first.length)}` : "Show them";
    const list = key && el("details", el("summary.note", summary), el("ul.addresses", items));
    return [[capital(why), remedy && el("div.note", `The operator can ${remedy}.`), list], pages];
  }
  const words =
    sitemap &&
    `Its sitemaps list ${count(sitemap.listed, "page")}: ${number(sitemap.read)} current, ` +
      `${number(sitemap.waiting)} waiting, ${number(sitemap.moved)} moved and ${number(sitemap.not_read)} not read.`;
  return [countTable(await Promise.all(causes.map(row))), sitemap && el("p.note.after", words)];
}

const addressOn = (host, url) => urlLink(url, host.origins.length === 1 ? pathOf(url) : url);

async function requests(head, host) {
  const chosen = Object.hasOwn(VIEWS, asked.get("show")) ? asked.get("show") : "all";
  const journals = (view) => VIEWS[view].slice(1).map((kind) => hostJournal(head, host, kind));
  const choice = ([view, [words]]) => {
    const href = `${address("host.html", { name: host.host, show: view })}#requests`;
    return el("a", { href, "aria-current": view === chosen || null }, `${words} (${number(rowsIn(journals(view)))})`);
  };
  return part(
    "requests",
    "Every request",
    el("nav.views", { "aria-label": "Kinds of request" }, Object.entries(VIEWS).map(choice)),
    await listing(host, journals(chosen), "Show older requests"),
    el(
      "p.note.after",
      "Your log may also have what one person asked for privately, or a request whose answer we lost in a crash.",
    ),
  );
}

const rowsIn = (journals) => sum(journals.map((journal) => journal.length));

/** The newest rows, and a button that fetches older ones. */
function listing(host, journals, older) {
  if (!rowsIn(journals)) return el("p.empty", "None.");
  const columns = [
    ["Address", "wide", (row) => addressOn(host, row.url)],
    ["Time (UTC)", "when", (row) => time(row.at, stamp(row.at))],
    ["Outcome", "outcome", (row) => (row.file ? fileMark(row) : outcomeMark(row))],
    ["Status", "number", (row) => statusWords(row.status, row.requested)],
    ["Size", "number", (row) => row.bytes !== null && `${number(row.bytes)} B`],
  ];
  async function grow(shown) {
    const rows = await latest(journals, Math.max(shown * 4, FIRST_ROWS));
    return [rows.length, el("div.visits", table(columns, rows))];
  }
  return fetchMore(rowsIn(journals), grow, older);
}

/** A name as URLs spell it, from whatever was typed: capitals, a scheme, a port or a path. */
function hostName(typed) {
  const url = typed.includes("://") ? typed : `https://${typed}`;
  return URL.canParse(url) ? new URL(url).hostname.replace(/\.$/, "") : typed;
}

async function content(head, name) {
  const host = head.hosts.find((each) => each.host === name);
  if (!host && !Object.hasOwn(head.other_hosts, name)) return hostList(head, name);
  document.title = `${name} · Survey record`;
  return host ? hostPage(head, host) : otherHostPage(head, { host: name, folder: head.other_hosts[name], origins: [] });
}

attempt(async () => {
  fill(byId("content"), await content(await readHead(), hostName(asked.get("name")?.trim() ?? "")));
  byId(location.hash.slice(1))?.scrollIntoView();
});
