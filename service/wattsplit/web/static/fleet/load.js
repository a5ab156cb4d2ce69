// The fleet's load by kind through a day, and who makes its peak.

import { meterHash } from "../address.js";
import { download, freshGetter } from "../api.js";
import { stackedChart } from "../chart.js";
import { bar, button, card, dot, el, empty, figure } from "../dom.js";
import { clock, count, kwh, percent, sum, watts } from "../format.js";
import { OTHER, kindStyle } from "../names.js";
import { patch } from "../patch.js";
import { EARLIEST, later } from "../period.js";

const RENEW_MS = 60_000;
const PEAK_KINDS = 3;
const EXPORT_DAYS = 30; // the browser holds a download whole

export function loadCards(fleet) {
  const getFresh = freshGetter();
  const pick = (date) => fleet.change({ date }, true);
  let day, chart, zone;
  const date = () => fleet.asked.date ?? day?.date;
  const step = (text, label, by) =>
    button(text, () => pick(later(date(), by)), { "aria-label": label });
  const box = el("input", {
    type: "date",
    "aria-label": "Date",
    min: EARLIEST, // a year that is half typed is out of range
    max: "2999-12-31",
    onchange: () => box.validity.valid && pick(box.value || null),
  });
  const steps = el("div", { class: "steps" }, step("‹", "Earlier", -1), box, step("›", "Later", 1));
  const latest = button("Latest", () => pick(null));
  const exported = () => ({ stop: later(date(), 1), days: EXPORT_DAYS });
  const save = (text, sort) =>
    button(text, () => download(`fleet/days.${sort}`, exported()), { class: "link" });
  const exports = el(
    "footer",
    { class: "tools" },
    el("span", { class: "note" }, `Export ${EXPORT_DAYS} days up to this one:`),
    save("CSV", "csv"),
    save("Parquet", "parquet"),
  );
  const [totals, plot, nothing] = [el("div", { class: "figures" }), el("div"), el("div")];
  const load = card("load", "Load by kind", [latest, steps], totals, plot, nothing, exports);
  const makers = el("div");
  const peak = card("peak", "Who makes the peak", [], makers);

  async function update() {
    const version = Math.floor(Date.now() / RENEW_MS);
    const answer = await getFresh("fleet/day", { date: fleet.asked.date }, version);
    if (!answer) return;
    day = answer;
    if (document.activeElement !== box) box.value = date() ?? "";
    latest.hidden = !fleet.asked.date;
    steps.hidden = exports.hidden = !date();
    plot.hidden = totals.hidden = peak.hidden = !day.meters;
    patch(nothing, !day.meters && noDay(fleet.asked.date));
    if (day.meters) draw();
  }

  function draw() {
    const { ts, kinds, other_w, load_w, time_zone, step_s: stepS } = day;
    const times = clock(time_zone);
    if (zone !== (zone = time_zone)) {
      const title = (x) => `${times.time(x)} to ${times.time(x + stepS)}`;
      chart = stackedChart({ signal: fleet.signal, timeZone: zone, xTick: times.time, title });
      plot.replaceChildren(chart.element);
    }
    const closed = (values) => [...values, values.at(-1)]; // so that the last step has a width
    const parts = Object.entries(kinds).filter(([, values]) => values.some((w) => w > 0));
    const [xs, series] = [
      [...ts, ts.at(-1) + stepS],
      [
        { ...OTHER, values: closed(other_w) },
        ...parts.map(([kind, values]) => ({ ...kindStyle(kind), values: closed(values) })),
      ],
    ];
    chart.draw({
      xs,
      range: [xs[0], xs.at(-1)],
      series,
      isGap: (i) => closed(load_w)[i] == null,
      yTick: (w) => watts(w).replace(/[.,]0+ /, " "),
      format: watts,
      least: 1,
      pale: [],
    });
    chart.highlight([day.peak.ts, day.peak.ts + stepS]);
    patch(
      totals,
      figure("Used", kwh((sum(load_w) * stepS) / 3.6e6), `by ${count(day.meters, "meter")}`),
      figure("Peak", watts(day.peak.load_w), `at ${times.time(day.peak.ts)}`),
    );
    patch(makers, peakParts(day.peak));
  }

  return { elements: [load, peak], update };
}

const noDay = (date) =>
  date
    ? empty("No meter has this day")
    : empty("No whole day yet", "A meter's day is added six hours after it ends.");

function peakParts({ load_w, kinds, meters }) {
  const row = (words, powerW, share, colour) =>
    el("li", {}, el("span", {}, words), el("b", {}, watts(powerW)), bar(share, colour));
  const ofKind = ([kind, powerW]) => {
    const { label, colour } = kindStyle(kind);
    const share = powerW / load_w;
    return row([dot(colour), label, el("small", {}, percent(share))], powerW, share, colour);
  };
  const ofMeter = ({ id, load_w: powerW, kind }) =>
    el(
      "li",
      {},
      el(
        "span",
        {},
        el("a", { href: meterHash(id) }, id),
        kind && el("small", {}, kindStyle(kind).label),
      ),
      el("b", {}, watts(powerW)),
    );
  const largest = Object.entries(kinds)
    .filter(([, powerW]) => powerW > 0)
    .sort(([, a], [, b]) => b - a);
  return [
    el("ul", { class: "shares" }, largest.slice(0, PEAK_KINDS).map(ofKind)),
    el("ul", { class: "shares makers" }, meters.map(ofMeter)),
  ];
}
