// The link graph: what is drawn, and the page that the reader has chosen in it. The address holds both.

import { attempt, byId, el, fill, inSteps, link, svg } from "./dom.js";
import { address, count, number, shortUrl, urlLink, withoutScheme } from "./format.js";
import { HALF, drawing, highlight, overlay, ringAround } from "./graph-drawing.js";
import { layOut } from "./graph-layout.js";
import { branch, loadPages, pathTo } from "./graph-model.js";
import { historyOf } from "./history.js";
import { skippedOn } from "./hosts.js";
import { canHash, openLedger } from "./ledger.js";
import { cached, readHead } from "./store.js";
import { identity, loadSurface, spellings } from "./urls.js";
import { fateWords, outcomeMark } from "./visits.js";

const FIRST_BUDGET = 20_000; // rows, of about 150 bytes
const MAX_HOSTS = 40;
const REACH = 30; // from the pointer to a dot, in the drawing's units
const LISTED = 12;
const STEPS_IN_CAPTION = 5;

const asked = (name) => new URLSearchParams(location.search).get(name);
const addressWith = (fields) =>
  address("graph.html", { ...Object.fromEntries(new URLSearchParams(location.search)), ...fields });
const sharedLedger = cached(() => openLedger());

let loaded; // the pages of the hosts asked for, and words that describe them
let graph; // those of them that are drawn
let surface;

/** These buttons are replaced by what they do, so the focus goes on to the inspector. */
function action(words, step, spec = "button.quiet", more = {}) {
  const onclick = () => {
    step();
    byId("inspector").focus({ preventScroll: true });
    byId("inspector").firstChild?.scrollIntoView({ block: "nearest" });
  };
  return el(spec, { type: "button", onclick, ...more }, words);
}

/** Without WebCrypto the URL index is of no use, so the links are those of the visit that is drawn. */
async function linksFollowed(page) {
  const ledger = await sharedLedger();
  if (canHash) return (await historyOf(ledger, page.url)).linksFollowed();
  return ledger.links((await ledger.entry(page.entry)).visit);
}

class Graph {
  #chosenShapes = svg("g", {});
  #pointedRing = svg("g", {});
  #chosen = null;

  constructor(pages) {
    this.pages = pages;
    this.byUrl = new Map(pages.map((page) => [identity(page.url), page]));
    this.layout = layOut(pages);
  }

  find(url) {
    return this.byUrl.get(identity(url ?? "")) ?? null;
  }

  draw() {
    const layer = fill(overlay(), this.#chosenShapes, this.#pointedRing);
    const { sectors, rings } = this.layout;
    const size = `${count(this.pages.length, "page")} on ${count(sectors.length, "host")}`;
    layer.addEventListener("pointermove", (event) => this.#point(this.#nearest(event)));
    layer.addEventListener("pointerleave", () => this.#point(null));
    layer.addEventListener("click", (event) => this.choose(this.#nearest(event)));
    fill(byId("rose"), drawing(this.pages, this.layout, `${size}. The table below counts them by depth.`), layer);
    fill(byId("depths"), depthTable(sectors, rings));
    byId("figure").hidden = byId("finder").hidden = false;
  }

  #nearest(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const scale = (2 * HALF) / box.width;
    const [x, y] = [(event.clientX - box.left) * scale - HALF, (event.clientY - box.top) * scale - HALF];
    let [best, least] = [null, REACH ** 2];
    for (const page of this.pages) {
      const distance = (page.x - x) ** 2 + (page.y - y) ** 2;
      if (distance < least) [best, least] = [page, distance];
    }
    return best;
  }

  /** The caption stays at the foot of the window, so it is in view wherever the dot is. */
  #point(pointed) {
    fill(this.#pointedRing, pointed && ringAround(pointed, this.layout.pitch));
    const page = pointed ?? this.#chosen;
    byId("pointed").hidden = !page;
    if (!page) return;
    const path = pathTo(page).slice(0, -1);
    const steps = path.map((step, n) => shortUrl(step.url, path[n - 1]?.url));
    if (steps.length > STEPS_IN_CAPTION) steps.splice(1, steps.length - STEPS_IN_CAPTION + 1, "…");
    const way = steps.length
      ? `From ${steps.join(" › ")}`
      : page.depth
        ? "From a sitemap, or a page that is not loaded"
        : "A seed";
    fill(byId("pointed"), el("p.url", withoutScheme(page.url)), el("p.note", way));
  }

  /** List the page that a look-up would find, then those whose address holds all the typed words, shortest first. */
  search(typed) {
    const words = withoutScheme(typed.trim().toLowerCase().replace(/#.*/, "")).split(/\s+/).filter(Boolean);
    if (!words.length) return this.choose(null);
    const fits = (url) => words.every((word) => url.includes(word) || url.includes(encodeURI(word).toLowerCase()));
    const like = this.pages.filter((page) => fits(page.url.toLowerCase())).sort((a, b) => a.url.length - b.url.length);
    const url = surface.normalise(typed);
    const meant = url && [url, url.split("?")[0]].flatMap(spellings).find((each) => this.find(each));
    const found = [...new Set(meant ? [this.find(meant), ...like] : like)];
    this.choose(null);
    return fill(
      byId("inspector"),
      el("h2.label", count(found.length, "page matches", "pages match")),
      this.#choices(found),
    );
  }

  choose(page) {
    this.#chosen = page;
    history.replaceState(null, "", addressWith({ page: page?.url }));
    byId("rose").classList.toggle("has-choice", Boolean(page));
    this.#point(null);
    if (!page) {
      const roots = this.pages.filter((each) => !this.find(each.from?.url)).sort((a, b) => a.depth - b.depth);
      fill(this.#chosenShapes);
      fill(byId("inspector"), el("h2.label", "Choose a dot, or start from"), this.#choices(roots));
      return;
    }
    const outward = el("div");
    this.#highlight(page, []);
    fill(byId("inspector"), this.#about(page), outward);
    attempt(async () => {
      const followed = this.#chosen === page && (await linksFollowed(page));
      if (this.#chosen !== page) return;
      const targets = followed.map((url) => this.find(url)).filter(Boolean);
      const others = followed.length - targets.length;
      const fate = page.state !== "moved" && fateWords(page);
      this.#highlight(page, targets);
      fill(
        outward,
        el("h2.label", `${count(followed.length, "link")} followed from it`),
        targets.length > 0 && fate && el("p.note.warn", `The page ${fate}. These are the links that it had.`),
        this.#choices(targets),
        others > 0 && el("p.note", `${number(others)} to pages that are not drawn.`),
      );
    });
  }

  #highlight(page, targets) {
    const drawn = pathTo(page).filter((step) => this.find(step.url));
    fill(this.#chosenShapes, highlight(drawn, targets, this.layout.pitch));
  }

  #about(page) {
    const path = pathTo(page).slice(0, -1);
    return [
      el("h2.label", "The chosen page"),
      el("p.chosen", urlLink(page.url)),
      el("p.note", outcomeMark(page), `, at depth ${page.depth}`),
      el(
        "p.actions",
        page.children.length > 0 && action("Draw only this branch", () => go({ branch: page.url })),
        action("Clear", () => this.choose(null)),
      ),
      path.length > 0 &&
        el("div", { id: "path" }, el("h2.label", "How we came to it"), this.#choices(path, path.length)),
    ];
  }

  /** A page that is not drawn here is a link to the graph of its own host. */
  #choices(pages, step = LISTED) {
    const item = (page) => {
      const words = shortUrl(page.url, this.#chosen?.url);
      const href = address("graph.html", { host: page.host, page: page.url });
      if (!this.find(page.url)) return el("li", el("a.choice.url", { href }, words));
      const [point, leave] = [() => this.#point(page), () => this.#point(null)];
      const events = { onfocus: point, onpointerenter: point, onpointerleave: leave };
      return el(
        "li",
        action(words, () => this.choose(page), "button.choice.url", events),
      );
    };
    return inSteps(pages, step, (some) => el("ul.choices", some.map(item)));
  }
}

function depthTable(sectors, rings) {
  const heading = (words) => el("th.number", { scope: "col" }, words);
  const row = (sector, n) => {
    const name = el("a.url", { href: address("graph.html", { host: sector.host }) }, sector.host);
    const counts = rings.map((ring) => ring.cells.find((cell) => cell.sector === sector)?.pages.length);
    const cells = [...counts, sector.pages.length].map((value) => el("td.number", value ? number(value) : "–"));
    return el("tr", el("th.host", { scope: "row" }, el("span.numeral", n + 1), name), cells);
  };
  const top = el(
    "tr",
    el("th", { scope: "col" }, "Host, at depth"),
    rings.map((ring) => heading(ring.label)),
    heading("All"),
  );
  const body = el("table", el("thead", top), el("tbody", sectors.map(row)));
  return el("section.part", el("h2", "Pages by host and depth"), el("div.scrolls", body));
}

function go(fields) {
  history.pushState(null, "", addressWith(fields));
  show();
}

/** Draw what the address asks for. */
function show() {
  const root = loaded.pages.find((page) => page.url === asked("branch"));
  const within = root && branch(root);
  graph = new Graph(root ? loaded.pages.filter((page) => within.has(page)) : loaded.pages);
  const wanted = asked("page");
  const back = action("Back to the wider graph", () => go({ branch: null }));
  fill(
    byId("extent"),
    root ? [`${count(graph.pages.length, "page")} reached through ${withoutScheme(root.url)}. `, back] : loaded.extent,
    wanted && !graph.find(wanted) && el("span.warn", " The page that you asked for is not among them."),
  );
  graph.draw();
  graph.choose(graph.find(wanted));
  document.querySelector(".halo")?.scrollIntoView({ block: "nearest" });
}

async function load(budget) {
  const [head, only] = [await readHead(), asked("host")];
  surface ??= await loadSurface();
  const size = (host) => host.read + skippedOn(host);
  const all = head.hosts.filter((host) => !only || host.host === only).sort((a, b) => size(b) - size(a));
  const { pages, whole } = await loadPages(head, all.slice(0, MAX_HOSTS), budget);
  const wanted = identity(asked("page") ?? "");
  if (wanted && !whole && !pages.some((page) => identity(page.url) === wanted)) return load(budget * 5);
  const everyHost = only && head.hosts.length > 1 && link("graph.html", "Draw every host");
  if (!pages.length)
    return fill(byId("extent"), "No page has been visited here yet, so there is nothing to draw. ", everyHost);
  const several = all.length > MAX_HOSTS ? `the ${MAX_HOSTS} largest of ${count(all.length, "host")}` : null;
  const hosts = only ?? several ?? count(new Set(pages.map((page) => page.host)).size, "host");
  const rest = !whole && action("Draw more", () => attempt(() => load(budget * 5)));
  const words = `${whole ? "" : "The first "}${count(pages.length, "page")} visited on ${hosts}. `;
  loaded = { pages, extent: [words, rest, everyHost] };
  return show();
}

byId("part").addEventListener("input", (event) => graph.search(event.target.value));
byId("finder").addEventListener("submit", (event) => {
  event.preventDefault();
  graph.search(byId("part").value);
  byId("inspector").querySelector("button.choice")?.click();
});
addEventListener("popstate", () => loaded && show());
fill(byId("extent"), "Loading…");
attempt(() => load(FIRST_BUDGET));
