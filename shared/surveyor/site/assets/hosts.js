// The survey's state, and the table of hosts. The states come from crawler/activity.py: this only reads the clock.

import { el, table } from "./dom.js";
import { hostLink, number, relative, sum } from "./format.js";

export const skippedOn = (host) => sum(Object.values(host.skipped));

export function gapWords({ gap_seconds: gap }, { delay_factor: factor, longest_wait_seconds: longest }) {
  if (factor && longest > gap) return `${number(gap)}–${number(longest)} s`;
  return gap ? `${number(gap)} s` : "none";
}

/** The pace in force, if `gapWords` alone does not tell it. */
export const paceWords = ({ delay_factor: factor }) =>
  factor > 0 && `The cooldown is ${number(factor)} times as long as the last response took, within the range shown.`;

export const phaseAt = (head, now) => head.activity.findLast((phase) => phase.since <= now);

export function condition({ hindrance, waiting }, now) {
  if (!hindrance) return waiting ? "Pages wait" : "No new page waits";
  const next = hindrance.next_try_at > now ? `; next try ${relative(hindrance.next_try_at, now)}` : "";
  return el("span.warn", `Held up: ${hindrance.why}${next}`);
}

export function hostTable(hosts, terms, now) {
  if (!hosts.length) return el("p.empty", "No host yet.");
  const rows = table(
    [
      ["Host", "wide", (host) => hostLink(host.host)],
      ["Current", "number named", (host) => number(host.read)],
      ["Waiting", "number named", (host) => number(host.waiting)],
      ["Skipped", "number named", (host) => number(skippedOn(host))],
      ["Cooldown", "number named", (host) => gapWords(host, terms)],
      ["Now", "wide aside", (host) => condition(host, now)],
    ],
    hosts,
  );
  return [rows, paceWords(terms) && el("p.note.after", paceWords(terms))];
}
