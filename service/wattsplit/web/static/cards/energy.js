// Energy and cost by day, and each appliance's total.

import { download, freshGetter, meterPath } from "../api.js";
import { stackedChart } from "../chart.js";
import { bar, button, card, choice, dot, el, empty, figure, fill, note, table } from "../dom.js";
import { DAY_S, clock, count, kwh, money, percent, sum } from "../format.js";
import { ALWAYS_ON, UNIDENTIFIED } from "../names.js";
import { later, ofDays, periodPicker, periodWords } from "../period.js";
import { flatPrice, priceBox } from "../price.js";

const UNITS = [
  ["kWh", "kwh"],
  ["Cost", "cost"],
];
const LEEWAY_MIN = 30; // a minute takes up to 20 to settle
const NAMED_DAYS = 4;
const DAY_IS_LATE = "A day is added about six hours after it ends.";
const calendar = clock("UTC"); // the server has already put each day in the meter's time zone
const seconds = (date) => Date.parse(date) / 1000;

export function energyCard(page) {
  const getFresh = freshGetter();
  const cost = (value) => money(value, page.meter.tariff.currency);
  const renew = () => update(page.meter);
  let chosenUnit = "kwh";
  const picker = periodPicker(page, "week", renew, { limits: ofDays });
  const query = () => ({ ...picker.range(), price: flatPrice(page.meter), other: false });
  const price = priceBox(page.renew);
  const units = choice("Unit", UNITS, chosenUnit, (unit) => {
    chosenUnit = unit;
    renew();
  });
  const save = button("CSV", () => download(meterPath(page.id, "/days.csv"), query()), {
    title: "Download these days",
  });
  const chart = stackedChart({
    signal: page.signal,
    timeZone: "UTC",
    bars: true,
    xTick: calendar.day,
    title: calendar.weekday,
  });
  const [when, totals] = [el("p", { class: "when" }), el("div", { class: "figures" })];
  const [gaps, shares] = [el("p", { class: "note unsure" }), el("div")];
  const body = el("div", { class: "split" }, totals, el("div", {}, chart.element, gaps), shares);
  const nothing = el("div");

  async function update(meter) {
    price.hidden = meter.tariff.price != null;
    const asked = query();
    const days = await getFresh(meterPath(page.id, "/days"), asked, [chosenUnit, page.version]);
    if (!days) return;
    if (days.cost?.includes(null)) delete days.cost; // prices by time of day need its minutes
    when.textContent = periodWords(asked);
    body.hidden = !days.date.length;
    units.hidden = body.hidden || !days.cost;
    fill(nothing, body.hidden && noEnergy(meter, asked));
    if (body.hidden) return;
    const parts = partsOf(page, days);
    const unit = days.cost ? chosenUnit : "kwh";
    const short = days.date.filter(
      (_, i) => days.minutes[i] < days.expected_minutes[i] - LEEWAY_MIN,
    );
    const dates = [];
    for (let date = asked.start; date < asked.stop; date = later(date, 1)) dates.push(date);
    const rows = dates.map((date) => days.date.indexOf(date));
    chart.draw({
      xs: dates.map(seconds),
      range: [seconds(asked.start) - DAY_S / 2, seconds(asked.stop) - DAY_S / 2],
      series: parts.map((part) => ({ ...part, values: rows.map((i) => part[unit][i]) })),
      isGap: (i) => rows[i] < 0,
      yTick: (value) => (unit === "cost" ? cost(value) : `${value.toLocaleString()} kWh`),
      format: unit === "cost" ? cost : kwh,
      least: 0.005,
      pale: short.map((date) => [seconds(date) - DAY_S / 2, seconds(date) + DAY_S / 2]),
      remark: (i) => short.includes(dates[i]) && `Only ${coverage(days, rows[i])} of it was read`,
    });
    gaps.textContent = gapWords(days, short);
    const generates = sum(days.generation_kwh) + sum(days.export_kwh) > 0 || days.charge_kwh;
    fill(
      totals,
      figure("Used", kwh(sum(days.load_kwh))),
      days.cost && figure(generates ? "Net bill" : "Cost", cost(sum(days.cost))),
      generates && flows(days, meter),
    );
    fill(
      shares,
      sharesTable(parts, days.cost && cost),
      note(
        generates && days.cost && "Appliances are priced as if all of their energy were bought. ",
        meter.has_history
          ? `${percent(sum(days.revised_minutes) / sum(days.minutes))} of these minutes are revised in hindsight.`
          : DAY_IS_LATE,
      ),
    );
  }

  const tools = [price, units, picker.periods, picker.element, save];
  return { element: card("energy", "Energy", tools, when, body, nothing), update };
}

function noEnergy(meter, { start }) {
  const [first, last] = ofDays(meter);
  if (first < start && start < last) return empty("No readings in this time");
  const settling = "It is counted once a minute is settled, which takes up to 20 minutes.";
  return empty("No energy yet", meter.has_history ? settling : DAY_IS_LATE);
}

const coverage = (days, i) => percent(days.minutes[i] / days.expected_minutes[i]);

function gapWords(days, short) {
  const named = (date) =>
    `${calendar.day(seconds(date))} (${coverage(days, days.date.indexOf(date))})`;
  const span = (seconds(later(days.date.at(-1), 1)) - seconds(days.date[0])) / DAY_S;
  const which =
    short.length > NAMED_DAYS ? count(short.length, "day") : short.map(named).join(", ");
  return [
    short.length ? `Only partly read, and so pale: ${which}.` : "",
    span > days.date.length ? ` Nothing was read on ${count(span - days.date.length, "day")}.` : "",
  ].join("");
}

/** What is used is the sum of those that come in, less those that go out. */
function flows(days, meter) {
  const isEstimate = meter.quality.flag_minutes.pv_estimated && "estimated";
  const all = [
    ["Generated", days.generation_kwh, 1, isEstimate],
    ["Imported", days.import_kwh, 1],
    ["From battery", days.discharge_kwh, 1],
    ["Exported", days.export_kwh, -1],
    ["To battery", days.charge_kwh, -1],
  ].filter(([, values]) => values);
  const rest = sum(days.load_kwh) - sum(all.map(([, values, sign]) => sign * sum(values)));
  return [
    all.map(([title, values, , detail]) => figure(title, kwh(sum(values)), detail)),
    meter.has_history && // a day alone does not hold a battery's flows
      !days.charge_kwh?.includes(null) &&
      Math.abs(rest) > Math.max(0.05, 0.005 * sum(days.load_kwh)) &&
      figure("Does not add up", kwh(Math.abs(rest)), "see Data quality"),
  ];
}

const partsOf = (page, days) => [
  { ...ALWAYS_ON, kwh: days.always_on_kwh, cost: days.always_on_cost },
  { ...UNIDENTIFIED, kwh: days.unidentified_kwh, cost: days.unidentified_cost },
  ...Object.entries(days.appliances).map(([name, each]) => ({ ...page.appliance(name), ...each })),
];

function sharesTable(parts, cost) {
  const ranked = parts
    .map((part) => ({ ...part, total: sum(part.kwh) }))
    .sort((a, b) => b.total - a.total);
  const whole = sum(ranked.map((part) => part.total)) || 1;
  const row = ({ label, colour, total, cost: costs }) => [
    [dot(colour), label],
    bar(total / (ranked[0].total || 1), colour),
    percent(total / whole),
    kwh(total),
    ...(cost ? [cost(sum(costs))] : []),
  ];
  return table(["Appliance", "", "Share", "Energy", ...(cost ? ["Cost"] : [])], ranked.map(row), 2);
}
