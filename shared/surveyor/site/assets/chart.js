// Requests for pages over time, as stacked bars.

import { el, svg } from "./dom.js";
import { count, number, span, stamp, sum } from "./format.js";

const KINDS = ["read", "unchanged", "skipped"];
const HEIGHT = 100;
const LEAST_BARS = 24;

export function chart({ seconds, bars }) {
  const starts = Object.keys(bars).map(Number);
  if (!starts.length) return el("p.empty", "Nothing yet.");
  const [first, last] = [Math.min(...starts), Math.max(...starts)];
  const slots = Math.max((last - first) / seconds + 1, LEAST_BARS);
  const peak = Math.max(...starts.map((start) => sum(Object.values(bars[start]))));
  const total = (kind) => sum(starts.map((start) => bars[start][kind] ?? 0));
  const words = `${count(sum(KINDS.map(total)), "request")} from ${stamp(first)} to ${stamp(last + seconds)} UTC`;
  const edge = (moment) => stamp(moment, { seconds: seconds < 60 });
  return el(
    "figure.chart",
    el("p.note", `Busiest: ${count(peak, "request")} in ${span(seconds)}`),
    svg(
      "svg",
      { viewBox: `0 0 ${slots} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": words },
      starts.map((start) => bar((start - first) / seconds, bars[start], peak, `${edge(start)} UTC`)),
    ),
    el(
      slots > LEAST_BARS ? "p.note.axis" : "p.note",
      el("span", edge(first)),
      el("span", ` to ${edge(last + seconds)} UTC`),
    ),
    el(
      "figcaption.note.key",
      KINDS.filter(total).map((kind) => el(`span.is-${kind}`, `${number(total(kind))} ${kind}`)),
    ),
  );
}

function bar(slot, counts, peak, when) {
  const kinds = KINDS.filter((kind) => counts[kind]);
  let y = HEIGHT;
  const parts = kinds.map((kind) => {
    const height = (counts[kind] / peak) * HEIGHT;
    y -= height;
    return svg("rect", { class: kind, x: slot + 0.1, width: 0.8, y, height });
  });
  return svg(
    "g",
    {},
    svg("title", {}, `${when}: ${kinds.map((kind) => `${number(counts[kind])} ${kind}`).join(", ")}`),
    parts,
  );
}
