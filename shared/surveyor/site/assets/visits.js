// What a visit means: the state in which it leaves its page, and its outcome in a site owner's words.

import { el } from "./dom.js";

// The rule for current pages, as in surveyor/current.py. A test compares the two on every outcome and reason.
const WITH_TEXT = ["read", "unchanged", "restored"];
const GONE_STATUSES = [401, 403, 404, 410, 451].map((status) => `status_${status}`);
const PASSING_REASONS = [
  "no_location",
  "bad_location",
  "to_itself",
  "to_session",
  "maintenance",
  "recipe_failed",
  "text_being_deleted",
  "worker_killed",
];
const STATES = new Map([
  ["redirect", "moved"],
  ["too_large", "gone"],
  ["not_html", "gone"],
  ["no_text", "gone"],
  ["set_aside", "outside"],
  ["noindex", "refused"],
  ["opted_out", "refused"],
  ["withdrawn", "withdrawn"],
]);

/** The state in which a visit leaves its page. Null if the page stays as it was, or the entry is not a visit. */
export function stateAfter({ outcome, reason }) {
  if (WITH_TEXT.includes(outcome)) return "current";
  if (outcome === "http_error") return GONE_STATUSES.includes(reason) ? "gone" : null;
  if (outcome === "disallowed") return reason === "robots_rule" ? "refused" : null;
  return PASSING_REASONS.includes(reason) ? null : (STATES.get(outcome) ?? null);
}

/** Where a redirect led. Entries of format 1 name the target only if it was followed. */
export const movedTo = (visit) => (visit.outcome === "redirect" ? (visit.moved_to ?? visit.links?.[0] ?? null) : null);

// An outcome or a reason that is not listed is shown by its own name.
const OUTCOMES = {
  read: "Read",
  unchanged: "Unchanged",
  redirect: "Redirect",
  disallowed: "Disallowed",
  noindex: "Marked noindex",
  opted_out: "Refuses our use of it",
  too_large: "Too large",
  not_html: "Not a format that is read",
  no_text: "No text",
  challenged: "Challenged as a bot",
  http_error: "HTTP error",
  timeout: "Timed out",
  network_error: "Network error",
  private_address: "Not a public address",
  withdrawn: "Withdrawn",
  set_aside: "Set aside",
  restored: "Restored",
  off_surface: "No longer within the survey",
};

const REASONS = {
  robots_rule: "by a rule in robots.txt",
  by_operator: "by the operator",
  content_signal: "by Content-Signal",
  content_usage: "by Content-Usage",
  tdm_reservation: "by tdm-reservation",
  noai: "by noai",
  noindex: "by noindex",
  noarchive: "by noarchive or nocache",
  not_modified: "the server said so",
  off_surface: "to an address outside the survey",
  to_asset: "to a file that is not a page",
  to_disallowed: "to a page that robots.txt disallows",
  to_opted_out: "to a page that refuses our use of it",
  to_withdrawn: "to a withdrawn page",
  to_session: "to itself with a session id, which is requested next",
  to_itself: "to itself",
  to_credential: "to an address that seems to hold a credential",
  not_openapi: "it is JSON, YAML or a script, but no OpenAPI specification",
  not_in_formats: "its format is not among the survey’s formats",
  formats: "its format is no longer among the survey’s formats",
  malformed: "it is not valid JSON or YAML",
  worker_killed: "our own process was stopped while reading it",
  recipe_failed: "our own program failed to read it",
  result_lost: "our own process lost the answer",
  challenge_header: "by a firewall’s header",
  challenge_page: "by a challenge page",
  declared_length: "by its Content-Length",
  meta_refresh: "by a meta refresh",
  needs_scripts: "the page is drawn by scripts",
  soft_404: "it says that the page is missing",
  maintenance: "the site showed a maintenance page",
  settings: "by a change of settings",
  login: "it asks for a login",
  too_deep: "its HTML is nested too deeply",
  too_complex: "its HTML is too complex",
};

// Why a page was requested before it was due.
const EARLY = { refresh: "a person asked for it", lastmod: "its date in the sitemap had moved on" };
const FILES = { robots: "Rules", tdmrep: "Reservations", sitemap: "Sitemap" };

const plain = (name) => name.replaceAll("_", " ");
const known = (words, name) => (Object.hasOwn(words, name) ? words[name] : plain(name));

export function reasonWords(reason) {
  const closed = !Object.hasOwn(REASONS, reason) && reason.startsWith("robots_");
  return closed ? `robots.txt could not be read (${plain(reason.slice(7))})` : known(REASONS, reason);
}

export const earlyWords = (early) => known(EARLY, early);

export function outcomeMark({ outcome, reason, early }) {
  const kind = outcome === "unchanged" ? outcome : WITH_TEXT.includes(outcome) ? "read" : "skipped";
  const mark = el(`span.is-${kind}`, known(OUTCOMES, outcome));
  const remarks = [reason && reasonWords(reason), early && `early because ${earlyWords(early)}`];
  return marked(mark, remarks);
}

/** For a request for robots.txt, tdmrep.json or a sitemap. */
export function fileMark({ file, failure }) {
  const [outcome, reason] = failure?.split("/") ?? [];
  const remarks = [outcome && known(OUTCOMES, outcome).toLowerCase(), reason && reasonWords(reason)];
  return marked(el("span.is-file", known(FILES, file)), remarks);
}

const marked = (mark, remarks) =>
  el(
    "span",
    mark,
    remarks.map((words) => words && el("span.reason", `, ${words}`)),
  );

const NOT_CURRENT = {
  moved: "has moved",
  gone: "is gone",
  outside: "is outside the settings",
  refused: "refuses us",
  withdrawn: "was withdrawn",
};

/** What has become of a page whose state this visit decides. Undefined if it is current. */
export const fateWords = (visit) => NOT_CURRENT[stateAfter(visit)];

/** Some visits record a decision, such as a withdrawal, and no request was made for them. */
export const statusWords = (status, requested) => (requested ? (status ?? "No answer") : el("em.reason", "No request"));
