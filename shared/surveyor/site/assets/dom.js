// Building nodes, and the controls that pages share. A string is always a text node, so nothing from the web is
// ever parsed as HTML.

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.replace(/^on/, ""), value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  return fill(node, children);
}

/** `el("p.note", {id: "x"}, "words", child)`. The attributes may be left out; null and false children are. */
export function el(spec, ...rest) {
  const [tag, ...classes] = spec.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return build(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, rest);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

export const byId = (id) => document.getElementById(id);

/** As `fill`, but a reader's focus stays on the same link, and a selection survives when nothing has changed. */
export function refill(node, ...children) {
  const fresh = fill(node.cloneNode(), children);
  if (fresh.isEqualNode(node)) return;
  const focused = node.contains(document.activeElement) && document.activeElement.href;
  fill(node, [...fresh.childNodes]);
  if (focused) [...node.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
}

export function facts(pairs) {
  return pairs.map(([name, value]) => el("div", el("dt", name), el("dd", value)));
}

/** Each column is [heading, class, cell of a row]. On a phone, the columns of class "named" carry their headings. */
export function table(columns, rows) {
  const cell = (row, [heading, kind, of]) =>
    el("td", { class: kind || null, "data-label": kind.includes("named") ? heading : null }, of(row));
  return el(
    "table.stacked",
    el(
      "thead",
      el(
        "tr",
        columns.map(([heading, kind]) => el("th", { scope: "col", class: kind || null }, heading)),
      ),
    ),
    el(
      "tbody",
      rows.map((row) =>
        el(
          "tr",
          columns.map((column) => cell(row, column)),
        ),
      ),
    ),
  );
}

export const notice = (...words) => el("p.notice", words);
export const link = (href, ...words) => el("a", { href }, words);

/** A titled section of a page. */
export const part = (id, heading, ...body) => el("section.part", { id }, el("h2", heading), body);

/** A failure that trying again will not mend. */
export class LastingError extends Error {}

export const pause = (seconds) => new Promise((resume) => setTimeout(resume, seconds * 1000));

/** Run a step. If it fails, say so at the top of the page, and try it again unless the failure will last. */
export async function attempt(step) {
  const trouble = byId("trouble");
  for (let seconds = 1; ; seconds = Math.min(seconds * 2, 15)) {
    try {
      await step();
      trouble.hidden = true;
      return;
    } catch (error) {
      const lasting = error instanceof LastingError;
      const next = lasting ? "" : " What is shown may be out of date. Trying again.";
      refill(trouble, `The record could not be loaded: ${error.message}.${next}`);
      trouble.hidden = false;
      if (lasting) return;
    }
    await pause(seconds);
  }
}

/**
 * A list that grows on request. `grow(shown)` gives `[how many are now shown, their nodes]`, or a promise of that.
 * The result is the list and its button, with `ready`, a promise that the first part has been drawn.
 */
export function showMore(total, grow, words = "Show more") {
  const body = el("div.grown", { tabindex: -1 });
  let shown = 0;
  const draw = ([count, nodes]) => {
    shown = count;
    fill(body, nodes);
    button.textContent = `${words} (${(total - shown).toLocaleString("en")} left)`;
    if (shown >= total && document.activeElement === button) body.focus({ preventScroll: true });
    button.hidden = shown >= total;
  };
  const more = () => {
    const grown = grow(shown);
    return grown instanceof Promise ? grown.then(draw) : draw(grown);
  };
  const button = el("button.quiet.more", { type: "button", onclick: () => attempt(more) });
  return Object.assign([body, button], { ready: more() });
}

/** `showMore`, once its first part has been fetched. */
export async function fetchMore(total, grow, words) {
  const nodes = showMore(total, grow, words);
  await nodes.ready;
  return nodes;
}

/** `showMore` for items that are already at hand. */
export const inSteps = (items, step, draw) =>
  showMore(items.length, (shown) => [shown + step, draw(items.slice(0, shown + step))]);

/** A block of text with a button that copies it. Where the browser offers no clipboard, the button selects the text. */
export function withCopy(block) {
  async function copy() {
    try {
      await navigator.clipboard.writeText(block.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(block);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }
  const button = el("button.quiet", { type: "button", "aria-live": "polite", onclick: copy }, "Copy");
  return el("div.with-copy", block, button);
}

export const command = (line) => withCopy(el("pre.wrapped", el("code", line)));
