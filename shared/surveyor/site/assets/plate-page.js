// The live plate, and the totals, visits, hosts and checkpoint around it.

import { chart } from "./chart.js";
import { byId, el, facts, fill, link, refill } from "./dom.js";
import { capital, number, relative, span, stamp, sum, time, urlLink } from "./format.js";
import { historyOf } from "./history.js";
import { hostTable, phaseAt, skippedOn } from "./hosts.js";
import { asEntry, canHash, openLedger } from "./ledger.js";
import { damagedPlate, plate, withdrawnPlate } from "./plate.js";
import { Damage, follow, now } from "./store.js";
import { outcomeMark } from "./visits.js";

const MAX_HOSTS = 20;
const TONES = { reading: "good", held_up: "warn", stalled: "bad" };

let held = false; // the reader wants the plate to stay as it is
let shown; // the entry on the plate
let shownLog; // the ledger that it is from

function hold(wanted) {
  held = wanted;
  byId("hold").textContent = held ? "Held. Follow the survey again" : "Hold this page";
}

function showActivity(head) {
  const { state, detail, next_try_at: nextTry } = phaseAt(head, now());
  const last = head.last_request_at && Math.min(head.last_request_at, now());
  const lastWords = last && `The last request was ${relative(last, now())}.`;
  const nextWords =
    nextTry > now() && `The next ${state === "at_rest" ? "visit" : "try"} is due ${relative(nextTry, now())}.`;
  const revisits = state === "at_rest" && `Pages are revisited after ${span(head.terms.revisit_seconds)}.`;
  const sentences = [detail, nextWords, lastWords, revisits];
  byId("state").className = TONES[state] ?? "rest";
  refill(byId("state"), capital(state.replace("_", " ")));
  refill(byId("state-detail"), sentences.filter(Boolean).join(" "));
}

function showTotals(head) {
  if (head.terms) refill(byId("surveyor"), head.terms.name);
  byId("private").hidden = head.terms?.publish ?? true;
  const total = (of) => number(sum(head.hosts.map(of)));
  const totals = [
    ["Current pages", total((host) => host.read)],
    ["Waiting", total((host) => host.waiting)],
    ["Skipped", total(skippedOn)],
    ["Hosts", number(head.hosts.length)],
  ];
  refill(byId("totals"), facts(totals));
}

function showLists(head) {
  const visit = (row) =>
    el(
      "li",
      urlLink(row.url),
      el("p.note", outcomeMark(row), time(row.at, stamp(row.at).slice(now() - row.at < 43200 ? 11 : 0))),
    );
  refill(byId("recent"), head.recent.length ? el("ol.recent", head.recent.map(visit)) : el("p.empty", "None yet."));
  refill(byId("history"), chart(head.chart));
  const largest = [...head.hosts].sort((a, b) => b.read - a.read).slice(0, MAX_HOSTS);
  const all =
    head.hosts.length > MAX_HOSTS &&
    el("p.note.after", el("a", { href: "host.html" }, `All ${number(head.hosts.length)} hosts`));
  refill(
    byId("hosts"),
    hostTable(
      head.hosts.filter((host) => largest.includes(host)),
      head.terms,
      now(),
    ),
    all,
  );
}

function showCheckpoint(head, ledger) {
  if (!ledger.exists && !head.size) return refill(byId("checkpoint"), el("p.empty", "Nothing has been signed yet."));
  const unchecked = el("span.warn", "Not checked by this browser");
  const sound = ledger.signed ? el("span.good", "Holds") : unchecked;
  const pairs = [
    ["Entries", number(ledger.size)],
    ["Signature", ledger.fault ? el("strong.bad", "Does not hold") : sound],
    ["Root", el("span.digest", ledger.root)],
    ["Log", el("span.digest", ledger.origin)],
  ];
  const links = [link("ledger/checkpoint", "Checkpoint"), " · ", link("ledger/key", "Key"), " · "];
  return refill(
    byId("checkpoint"),
    el("dl.pairs", facts(pairs)),
    head.stamping && el(head.stamping.trouble ? "p.note.warn" : "p.note", { id: "stamp" }, head.stamping.summary),
    el("p.note", links, link("manual.html#verify", "How to verify")),
  );
}

function noPlate(head) {
  const words = Object.values(head.chart.bars).some((bar) => bar.read)
    ? "The pages that were read have been withdrawn, or are no longer current. The next one read will appear here."
    : "No page has been read yet. The first will appear here.";
  return el("div.plate.blank", el("p.empty", words));
}

/** A page that is held may since have been withdrawn, though another page keeps the same text in the store. */
async function plateOf(entry, ledger) {
  const canTell = held && canHash && !ledger.fault;
  const withdrawal = canTell && (await (await historyOf(ledger, entry.visit.url)).withdrawalAfter(entry));
  return withdrawal ? withdrawnPlate(withdrawal) : plate(entry, ledger);
}

/** All that a plate says, but for its text, which the reader may have unfolded. */
const verdictOf = (node) => (node?.matches("article") ? node.querySelector(".seal ul") : node)?.textContent;

/** Every check is made again each time, since any file of the store may have changed. */
async function showRecord(head) {
  if (head.log !== shownLog) hold(false);
  const ledger = await openLedger();
  const wasHeld = held;
  let [entry, drawn] = [null, null];
  try {
    entry = held ? shown : head.plate !== null && asEntry(head.plates[0][0], head.plate);
    drawn = entry ? await plateOf(entry, ledger) : noPlate(head);
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    drawn = damagedPlate(error);
  }
  if (held !== wasHeld) return;
  showCheckpoint(head, ledger);
  // Drawing the same plate again would lose a selection, and make a screen reader repeat its warning.
  if (entry?.written !== shown?.written || verdictOf(drawn) !== verdictOf(byId("plate").firstChild))
    fill(byId("plate"), drawn);
  [shown, shownLog] = [entry, head.log];
  byId("hold").hidden = !entry;
}

byId("hold").addEventListener("click", () => hold(!held));
for (const event of ["focusin", "selectstart"]) byId("plate").addEventListener(event, () => hold(Boolean(shown)));

follow(async (head) => {
  showActivity(head);
  showTotals(head);
  showLists(head);
  byId("survey").hidden = false;
  await showRecord(head);
});
