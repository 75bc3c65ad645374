// The survey's state, and the table of hosts. The states come from crawler/activity.py: this only reads the clock.

import { el, table } from "./dom.js";
import { hostLink, number, relative, sum } from "./format.js";

export const skippedOn = (host) => sum(Object.values(host.skipped));
export const gapWords = (host) => (host.gap_seconds ? `${number(host.gap_seconds)} s` : "none");

export const phaseAt = (head, now) => head.activity.findLast((phase) => phase.since <= now);

export function condition({ hindrance, waiting }, now) {
  if (!hindrance || (hindrance.ends && hindrance.next_try_at <= now))
    return waiting ? "Pages wait" : "No new page waits";
  const next = hindrance.next_try_at > now ? `; next try ${relative(hindrance.next_try_at, now)}` : "";
  return el("span.warn", `Held up: ${hindrance.why}${next}`);
}

export function hostTable(hosts, now) {
  if (!hosts.length) return el("p.empty", "No host yet.");
  return table(
    [
      ["Host", "wide", (host) => hostLink(host.host)],
      ["Current", "number named", (host) => number(host.read)],
      ["Waiting", "number named", (host) => number(host.waiting)],
      ["Skipped", "number named", (host) => number(skippedOn(host))],
      ["Cooldown", "number named", gapWords],
      ["Now", "wide aside", (host) => condition(host, now)],
    ],
    hosts,
  );
}
