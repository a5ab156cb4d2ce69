// Power over time. It follows the latest minute until the user moves back or zooms in.

import { download, freshGetter, meterPath } from "../api.js";
import { stackedChart } from "../chart.js";
import { button, card, choice, el, note } from "../dom.js";
import { DAY_S, duration, number, watts } from "../format.js";
import { ALWAYS_ON, UNIDENTIFIED, SUPPLIES } from "../names.js";
import { dayBox, dayOf, later as dayAfter, midnight } from "../period.js";
import { marker } from "./marking.js";

const SPANS = [
  ["1 h", 3600],
  ["6 h", 6 * 3600],
  ["Day", DAY_S],
  ["Week", 7 * DAY_S],
  ["Month", 30 * DAY_S],
  ["Year", 365 * DAY_S],
];
const SHORTEST_S = 600;

export function powerCard(page) {
  const getFresh = freshGetter();
  let spanS = DAY_S;
  let stop = null; // null follows the meter
  const now = () => page.meter.live.ts + 60;

  function range() {
    const end = stop ?? now();
    return {
      start: Math.min(Math.max(end - spanS, page.meter.first_ts ?? 0), end - SHORTEST_S),
      stop: end,
    };
  }

  function move(nextSpanS, nextStop) {
    spanS = Math.max(nextSpanS, SHORTEST_S);
    stop = nextStop == null || nextStop >= now() ? null : nextStop;
    spans.press(spanS);
    return update(page.meter);
  }

  const zoom = (start, end) => move(end - start, Math.max(end, start + SHORTEST_S));
  const spans = choice("Time span", SPANS, spanS, (chosen) => move(chosen, stop));
  const earlier = button("‹", () => move(spanS, range().start), { "aria-label": "Earlier" });
  const later = button("›", () => move(spanS, stop + spanS), { "aria-label": "Later" });
  const box = dayBox(page, (date) => {
    const [start, end] = [date, dayAfter(date, 1)].map((each) =>
      midnight(each, page.meter.time_zone),
    );
    zoom(start, Math.min(end, now()));
  });
  const latest = button("Now", () => move(spanS, null));
  const save = button("CSV", () => download(meterPath(page.id, "/minutes.csv"), range()), {
    title: "Download these minutes",
  });
  const caption = note();
  const marking = marker(page, () => demand.highlight(marking.band));
  const axes = {
    signal: page.signal,
    timeZone: page.meter.time_zone,
    xTick: (ts, stepS) =>
      stepS >= DAY_S || page.clock.time(ts) === "00:00" ? page.clock.day(ts) : page.clock.time(ts),
    title: page.clock.moment,
    onRange: (start, end) => marking.take(start, end) || zoom(start, end),
  };
  const [demand, supply] = [stackedChart(axes), stackedChart(axes)];
  supply.element.classList.add("supply");
  const element = card(
    "power",
    "Power",
    [spans, el("div", { class: "steps" }, earlier, box.element, later), latest, save],
    demand.element,
    marking.element,
    supply.element,
    caption,
  );
  page.events.addEventListener("show-range", ({ detail }) => {
    element.scrollIntoView({ block: "nearest", behavior: "smooth" });
    zoom(detail.start, detail.stop);
  });

  async function update(meter) {
    const asked = range();
    box.show(dayOf(asked.stop - 1, meter.time_zone));
    earlier.disabled = asked.start <= meter.first_ts;
    later.disabled = latest.disabled = stop === null;
    const points = Math.max(300, Math.round(element.clientWidth / 2));
    const data = await getFresh(meterPath(page.id, "/series"), { ...asked, points }, page.version);
    if (!data) return;
    const isOpen = asked.stop > now() - 1200 && data.step_s < 900;
    const shadeFrom = isOpen ? (data.settled_until ?? asked.start) : null;
    // Each step is drawn up to the next point, so the last one is repeated.
    const closed = (values) => [...values, values.at(-1)];
    const loadW = closed(data.load_w ?? data.ts.map(() => null));
    const draw = (chart, layers) =>
      chart.draw({
        xs: [...data.ts, data.ts.at(-1) + data.step_s],
        range: [asked.start, asked.stop],
        series: layers.map((layer) => ({ ...layer, values: closed(layer.values) })),
        isGap: (i) => loadW[i] == null,
        yTick: (w) =>
          Math.abs(w) < 1000
            ? `${number(w, w % 1 ? 1 : 0)} W`
            : `${(w / 1000).toLocaleString()} kW`,
        format: watts,
        least: 0.5,
        pale: shadeFrom == null ? [] : [[shadeFrom, asked.stop]],
      });
    // With no generation, the grid's line would only trace the top of the stack.
    supply.element.hidden = !(data.pv_w || data.wind_w || data.battery_w);
    draw(demand, demandLayers(page, data));
    if (!supply.element.hidden) draw(supply, supplyLines(data));
    const isEstimate = data.pv_w && meter.quality.flag_minutes.pv_estimated;
    caption.textContent = [
      `${page.clock.moment(asked.start)} to ${page.clock.moment(asked.stop)}`,
      data.load_w ? `, in steps of ${duration(data.step_s)}. Drag to zoom.` : ": no readings.",
      revisedWords(page, data, asked),
      shadeFrom != null && shadeFrom < asked.stop ? " The pale end is not settled yet." : "",
      isEstimate ? " Solar is estimated." : "",
    ].join("");
  }

  return { element, update };
}

function revisedWords(page, { revised_until }, { stop }) {
  if (revised_until == null) return "";
  return revised_until >= stop
    ? " Revised in hindsight."
    : ` Revised in hindsight up to ${page.clock.moment(revised_until)}.`;
}

function demandLayers(page, data) {
  if (!data.load_w) return [];
  const alwaysOnW = data.other_w.map((otherW, i) => Math.min(otherW, data.always_on_w?.[i] ?? 0));
  return [
    { ...ALWAYS_ON, values: alwaysOnW },
    { ...UNIDENTIFIED, values: data.other_w.map((otherW, i) => otherW - alwaysOnW[i]) },
    ...Object.entries(data.appliances).map(([name, values]) => ({
      ...page.appliance(name),
      values,
    })),
  ];
}

function supplyLines(data) {
  return Object.entries(SUPPLIES)
    .filter(([name]) => data[name])
    .map(([name, style]) => ({ ...style, values: data[name], isLine: true }));
}
