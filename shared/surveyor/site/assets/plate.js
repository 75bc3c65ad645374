// A plate: one visit's text, with its digest beneath and the checks that this browser has made of it.

import { command, el, facts, fill } from "./dom.js";
import { capital, epoch, number, shellWord, time, urlLink, visitTime } from "./format.js";
import { historyOf } from "./history.js";
import { NO_HASHING, canHash, digestOf, isIncluded, openLedger } from "./ledger.js";
import { renderText } from "./markdown.js";
import { Damage, SOURCE, bytes, decode, parse } from "./store.js";
import { earlyWords, reasonWords, statusWords } from "./visits.js";

const EXCERPT = 3000; // characters rendered at first; the style sheet cuts them shorter still
const FORMATS = new Map([
  ["qed-markdown", "Markdown"],
  ["qed-openapi", "OpenAPI"],
]);
const SIGNS = { good: "✓", bad: "✗", warn: "!" };

/**
 * An entry's text, or null if it is missing, with the verdicts on the text and on the entry.
 * `withdrawal` is the entry that explains a missing text. One is signed before its text is deleted.
 */
export async function checked(entry, ledger) {
  const { sha256, url } = entry.visit;
  if (!/^[0-9a-f]{64}$/.test(sha256)) throw new Damage(`entry ${entry.index} has no digest`);
  const [data, ofEntry] = await Promise.all([bytes(`text/${sha256}`), checkLedger(entry, ledger)]);
  const withdrawal = !data && canHash && (await (await historyOf(await openLedger(), url)).withdrawalAfter(entry));
  const ofText = data ? await checkText(data, sha256) : whyMissing(withdrawal);
  const broken = [ofText, ofEntry].some(([tone]) => tone === "bad");
  return { text: data && decode(data), ofText, ofEntry, broken, withdrawal };
}

export const alarm = (...words) => el("p.notice.alarm", { role: "alert" }, words);

/** Resolves once every check is made, so that a plate is never shown with another's verdict. */
export async function plate(entry, ledger) {
  const { visit } = entry;
  if (!isReading(visit)) throw new Damage(`entry ${entry.index} is malformed`);
  const [{ text, ofText, ofEntry, broken, withdrawal }, license] = await Promise.all([
    checked(entry, ledger),
    licenseOf(visit),
  ]);
  if (withdrawal) return withdrawnPlate(withdrawal);
  const warning =
    text === null
      ? "This text is missing, and the ledger does not explain why."
      : "Do not trust this text. It fails a check, as shown beneath it.";
  return el(
    broken ? "article.plate.broken" : "article.plate",
    el("header", el("p.address", urlLink(visit.url, visit.url)), el("dl.facts", facts(particulars(visit, license)))),
    broken && alarm(warning),
    text === null ? el("p.empty.text", "This text is not in the store.") : sheet(text, visit.recipe),
    el(
      "div.seal",
      el("p.label", "sha256"),
      digestLine(visit.sha256),
      el("ul.checks", check("text", ofText), check("ledger", ofEntry)),
      text !== null && command(`curl -s ${shellWord(`${SOURCE}/text/${visit.sha256}`)} | sha256sum`),
    ),
  );
}

/** Whether it has all that a plate shows of it. */
function isReading(visit) {
  const isTime = (stamp) => typeof stamp === "string" && Number.isFinite(epoch(stamp));
  const counts = [visit?.depth, visit?.status, visit?.bytes, visit?.elapsed_ms];
  const hasCounts = counts.every((count) => count === null || Number.isInteger(count));
  const times = [visit?.fetched_at, visit?.read_at ?? visit?.fetched_at];
  return hasCounts && times.every(isTime) && typeof visit.url === "string" && URL.canParse(visit.url);
}

/** What the page declares. A metadata file that does not match its digest declares nothing. */
async function licenseOf({ meta_sha256: sha256 }) {
  const data = canHash && /^[0-9a-f]{64}$/.test(sha256) && (await bytes(`meta/${sha256}`));
  return data && (await digestOf(data)) === sha256 && parse(decode(data), `meta/${sha256}`).license;
}

/** A plate for a page whose text is not shown, with the reason. */
export const blankPlate = (url, ...paragraphs) =>
  el(
    "div.plate.blank",
    el("h2.url", url),
    paragraphs.filter(Boolean).map((words, n) => el(n ? "p.note" : "p", words)),
  );

export function withdrawnPlate({ visit }) {
  const reason = reasonWords(visit.reason ?? "no reason given");
  return blankPlate(
    visit.url,
    [`Its text was withdrawn (${reason}) on `, visitTime(visit), "."],
    ["All its versions have been withdrawn. The ledger keeps only their digests."],
  );
}

/** The record on the plate is itself damaged, so no text is shown. */
export const damagedPlate = (error) =>
  el("div.plate.blank.broken", alarm(`Do not trust this record. It is damaged: ${error.message}.`));

function particulars(visit, license) {
  const wasRequested = visit.elapsed_ms !== null;
  const status = statusWords(visit.status, wasRequested);
  return [
    ["Status", visit.outcome === "unchanged" ? `${status}, unchanged` : status],
    ["Bytes", wasRequested && (visit.bytes === null ? "none sent" : number(visit.bytes))],
    ["Took", wasRequested && `${number(visit.elapsed_ms)} ms`],
    ["Depth", String(visit.depth)],
    ["Fetched", time(epoch(visit.read_at ?? visit.fetched_at))],
    ["Restored", visit.read_at && visitTime(visit)],
    ["Read early", visit.early && capital(earlyWords(String(visit.early)))],
    ["Format", FORMATS.get(String(visit.recipe).split("/")[0])],
    ["Licence, as declared", license],
  ].filter(([, value]) => value);
}

/** In eight groups, to be compared by eye. It is still copied as one word. */
const digestLine = (digest) =>
  el(
    "p.digest.grouped",
    digest.match(/.{8}/g).map((group) => el("span", group)),
  );

const check = (name, [tone, ...words]) =>
  el(`li.${tone}`, { "data-check": name }, el("span.sign", { "aria-hidden": "true" }, SIGNS[tone]), el("div", words));

/** Without WebCrypto the ledger cannot be searched for a withdrawal. */
function whyMissing(withdrawal) {
  if (withdrawal) return ["warn", el("strong", "Not checked."), " The text has been withdrawn."];
  if (!canHash) return ["warn", el("strong", "Not checked."), " The text has been withdrawn, or is missing."];
  return ["bad", el("strong", "Missing."), " The store lacks this text, and the ledger has no withdrawal of it."];
}

async function checkText(data, recorded) {
  if (!canHash)
    return ["warn", el("strong", "Not checked."), ` ${NO_HASHING}. The command below makes the same check.`];
  const found = await digestOf(data);
  const hashed = ` Your browser hashed the text’s ${number(data.length)} bytes and got`;
  return found === recorded
    ? ["good", el("strong", "Verified."), `${hashed} this digest.`]
    : ["bad", el("strong", "Mismatch."), `${hashed} another digest:`, digestLine(found)];
}

async function checkLedger(entry, ledger) {
  const which = `entry ${number(entry.index)}`;
  if (ledger.fault) return ["bad", el("strong", "Not signed."), ` ${ledger.fault}`];
  if (!canHash) return ["warn", el("strong", "Not checked."), ` The visit is said to be ${which} of the ledger.`];
  if (!(await isIncluded(entry, ledger)))
    return ["bad", el("strong", "Not in the ledger."), ` This record and the signed ledger disagree about ${which}.`];
  if (!ledger.signed)
    return ["warn", el("strong", "In the ledger,"), ` as ${which}. Your browser cannot check its Ed25519 signature.`];
  return [
    "good",
    el("strong", "In the ledger."),
    ` This visit is ${which}, under a checkpoint signed with this site’s key.`,
  ];
}

/** The beginning of a text, so that the digest is in sight, and a button for the whole. */
function sheet(text, recipe) {
  const excerpt = text.length > EXCERPT ? text.slice(0, EXCERPT) : text;
  const inside = el("div", renderText(excerpt, recipe));
  const body = el("div.text.cut", { lang: "" }, inside);
  function toggle() {
    const cut = body.classList.toggle("cut");
    fill(inside, renderText(cut ? excerpt : text, recipe));
    button.setAttribute("aria-expanded", !cut);
    button.textContent = cut ? "Show the whole text" : "Show less";
    if (cut) body.scrollIntoView({ block: "nearest" });
  }
  const button = el(
    "button.quiet",
    { type: "button", "aria-expanded": "false", onclick: toggle },
    "Show the whole text",
  );
  const frame = el("div.sheet", body, button);
  const observer = new ResizeObserver(() => {
    if (!inside.isConnected) return observer.disconnect();
    const fits = body.classList.contains("cut") && excerpt === text && body.scrollHeight <= body.clientHeight;
    return frame.classList.toggle("fits", fits);
  });
  observer.observe(inside);
  return frame;
}
