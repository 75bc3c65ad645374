// What a typed address means, and what keeps the survey from reading it: the look-up page's side of `surveyor why`.
// Patterns and rules come ready-made from site/surface.json and the hosts' files, so they are parsed only in Python.

import { json } from "./store.js";

const WRAPPED = /^(?:"(.*)"|'(.*)'|<(.*)>|`(.*)`|“(.*)”|‘(.*)’)$/s;
const BRACKETED = /^\((.+)\)[.,;:!?]?$/s;
const END_OF_A_SENTENCE = /[.,;:!?)\]]{1,3}$/;
const NAMED_LIKE_A_TYPE = /\.[A-Z][a-z][^.]*$/; // such as System.Xml
const INDEX_FILE = /\/index\.html?$/;

/** `%c3` and `%C3` are one page. */
export const identity = (url) => url.replace(/%[0-9a-f]{2}/gi, (escape) => escape.toUpperCase());

function unescapeUnreserved(text) {
  return text.replace(/%([0-9a-f]{2})/gi, (escape, code) => {
    const character = String.fromCharCode(parseInt(code, 16));
    return /[\w.~-]/.test(character) ? character : escape;
  });
}

/** Next to a stray percent sign, unescaping could spell a new escape. */
const unescape = (text) => (/%(?![0-9a-f]{2})/i.test(text) ? text : unescapeUnreserved(text));

/** A path escaped in one way only, to be compared with a pattern's pieces (RFC 9309, section 2.2.2). */
const comparable = (text) =>
  identity(unescapeUnreserved(text)).replace(
    /[*$"'<>`{}|^\\]/g,
    (c) => `%${c.charCodeAt(0).toString(16).toUpperCase()}`,
  );

/** Whether the whole text fits a pattern, given as the pieces between its stars. */
function matches(pieces, text) {
  if (pieces.length === 1) return text === pieces[0];
  if (!text.startsWith(pieces[0])) return false;
  let position = pieces[0].length;
  for (const piece of pieces.slice(1, -1)) {
    position = text.indexOf(piece, position);
    if (position < 0) return false;
    position += piece.length;
  }
  return text.length - position >= pieces.at(-1).length && text.endsWith(pieces.at(-1));
}

function partsOf(url) {
  const { origin, hostname: host, port } = new URL(url);
  return { origin, host, port: port && `:${port}`, target: url.slice(url.indexOf("/", 8)) };
}

export const loadSurface = async () => new Surface(await json("site/surface.json"));

class Surface {
  constructor({ patterns, seeds, ...lists }) {
    Object.assign(this, lists, { seeds: new Set(seeds.map(identity)) });
    this.patterns = Object.fromEntries(Object.entries(patterns).map(([name, source]) => [name, RegExp(source, "i")]));
  }

  isSeed(url) {
    return this.seeds.has(identity(url));
  }

  /** A typed address as the survey spells it, or null unless it is one http or https URL. */
  normalise(typed) {
    const text = typed.trim().replace(BRACKETED, "$1").replace(WRAPPED, "$1$2$3$4$5$6").trim();
    const beforeQuery = text.split("?")[0];
    const hasScheme = beforeQuery.includes("://");
    if (this.patterns.mistyped.test(beforeQuery) || (!hasScheme && /^(?:[/.]|[^/]*@)/.test(text))) return null;
    const whole = hasScheme ? text : `https://${text}`;
    if (!/^https?:/i.test(whole) || !URL.canParse(whole)) return null;
    const isLoopback = /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/.test(new URL(whole).hostname);
    const url = new URL(!hasScheme && isLoopback ? `http://${text}` : whole);
    url.hostname = url.hostname.replace(/\.$/, "");
    url.hash = "";
    const path = unescape(url.pathname).replace(RegExp(this.patterns.session_in_path, "gi"), "");
    const isNoise = (pair) =>
      [this.patterns.tracking, this.patterns.session_in_query].some((p) => pair.search(p) === 0);
    const pairs = url.href.includes("?") ? unescape(url.search.slice(1)).split("&") : [];
    const kept = pairs.filter((pair) => !isNoise(pair));
    return url.origin + path + (kept.length ? `?${kept.join("&")}` : "");
  }

  /**
   * Why the survey does not read this URL, or null. `host` is the head's record of its host, if there is one.
   * `state` is that of a page in the ledger, or null if nothing decides it yet.
   */
  async obstacle(url, host, { isKnown = false, state = null } = {}) {
    const parts = partsOf(url);
    const secret = this.patterns.secret.exec(url)?.slice(1).find(Boolean);
    if (secret) return `its parameter ${secret} looks like a credential, and none is ever sent`;
    // The source of a script-only page may lie outside the globs. Any other such page is set aside.
    const isSource = this.follow_sources && isKnown && state !== "outside";
    const refusal = (await banned(parts, host)) ?? (await forbidden(parts, host));
    const found = refusal ?? this.#objection(url, parts, isSource);
    const path = parts.target.split("?")[0];
    const isAsset = (this.patterns.asset.test(path) && !NAMED_LIKE_A_TYPE.test(path)) || path.startsWith("/cdn-cgi/");
    if (found || isKnown || !isAsset) return found;
    return "its name ends like an image, an archive or another file that is no page";
  }

  #objection(url, { host, port, target }, isSource) {
    if (!this.hosts.includes(host)) return `${host} is not among the seeds or hosts`;
    if (port && !this.ports.includes(host + port)) return `no seed names port ${port.slice(1)} of ${host}`;
    const onHost = (globs) => globs.filter((glob) => matches(glob.host, host));
    const fits = (glob) => matches(glob.whole, comparable(host + (glob.has_port ? port : "") + target));
    const excluded = onHost(this.exclude).find(fits);
    if (excluded) return `it matches the exclude glob ${excluded.written}`;
    const limitedTo = onHost(this.include);
    if (isSource || this.isSeed(url) || this.taken_in.includes(url)) return null;
    if (!limitedTo.length || limitedTo.some(fits)) return null;
    return `it matches none of the host's include globs (${limitedTo.map((glob) => glob.written).join(", ")})`;
  }
}

/** A prefix that ends in a word covers whole words only: `/docs` covers `/docs/a` but not `/docs-old`. */
async function banned({ port, target }, host) {
  if (!host?.bans) return null;
  const { pages, prefixes } = await json(host.bans);
  const mark = port + comparable(target);
  const covers = (prefix) =>
    mark.startsWith(prefix) && (/[^a-z0-9]$/i.test(prefix) || /^(?:$|[/?&])/.test(mark.slice(prefix.length)));
  return pages.includes(mark) || prefixes.some(covers) ? "the operator withdrew it" : null;
}

/** Each set of patterns is in order of precedence. In each check, the first tier in which any fits decides. */
async function forbidden({ origin, target }, host) {
  const key = host?.origins.find((each) => each.origin === origin)?.rules;
  const path = comparable(target);
  const winners = (tier) => tier.map((patterns) => patterns.find(([pieces]) => matches(pieces, path))).filter(Boolean);
  for (const tiers of key ? (await json(key)).checks : []) {
    const deciding = tiers.map(winners).find((found) => found.length) ?? [];
    const objection = deciding.map(([, words]) => words).find(Boolean);
    if (objection) return objection;
  }
  return null;
}

/**
 * The addresses that a person may mean by a normalised URL, the likeliest first. The query is never dropped.
 * A pasted one may end in its sentence's punctuation, and a browser escapes `|` and `^` where a site may not.
 */
export function spellings(url) {
  const ending = END_OF_A_SENTENCE.exec(url)?.[0] ?? "";
  const cuts = Array.from({ length: ending.length + 1 }, (_, n) => url.slice(0, url.length - n));
  const forms = cuts.flatMap((cut) => [cut, cut.replace(/%7C|%5E/gi, decodeURI), cut.replace(/[|^]/g, encodeURI)]);
  return [...new Set(forms.flatMap(usualSpellings))];
}

function usualSpellings(url) {
  const { origin, target } = partsOf(url);
  const [, path, query] = /^([^?]*)(.*)$/.exec(target);
  const folder = path.replace(INDEX_FILE, "/");
  const bare = folder.replace(/\/$/, "");
  const paths = new Set([path, folder, `${bare}/`, bare, `${bare}/index.html`, `${bare}/index.htm`].filter(Boolean));
  const origins = [origin, origin.replace(/^https?/, (scheme) => (scheme === "http" ? "https" : "http"))];
  return [...paths].flatMap((each) => origins.map((start) => start + each + query));
}
