// Energy and cost by day, and each appliance's total.

import { download, freshGetter, meterPath } from "../api.js";
import { stackedChart } from "../chart.js";
import { bar, button, card, choice, dot, el, empty, figure, fill, note, table } from "../dom.js";
import { DAY_S, clock, kwh, money, percent, sum } from "../format.js";
import { ALWAYS_ON, OTHER } from "../names.js";

const PRICE = "wattsplit.price";
const SPANS = [
  ["Today", 1],
  ["Week", 7],
  ["Month", 30],
  ["Year", 365],
];
const UNITS = [
  ["kWh", "kwh"],
  ["Cost", "cost"],
];
const calendar = clock("UTC"); // the server has already put each day in the meter's time zone

export function energyCard(page) {
  const getFresh = freshGetter();
  const hasTariff = page.meter.tariff.price != null;
  const cost = (value) => money(value, page.meter.tariff.currency);
  const state = { days: 7, unit: "kwh" };
  const change = (changes) => {
    Object.assign(state, changes);
    return update(page.meter);
  };
  const query = () => ({ days: state.days, price: hasTariff ? null : priceBox.value || null });

  const priceBox = el("input", {
    type: "number",
    min: 0,
    step: "any",
    value: localStorage.getItem(PRICE),
    placeholder: "Price per kWh",
    "aria-label": "Price per kWh",
    oninput: () => {
      localStorage.setItem(PRICE, priceBox.value);
      change({});
    },
  });
  const units = choice("Unit", UNITS, state.unit, (unit) => change({ unit }));
  const spans = choice("Days", SPANS, state.days, (days) => change({ days }));
  const save = button("CSV", () => download(page.id, "days.csv", query()), {
    title: "Download these days",
  });
  const chart = stackedChart({
    signal: page.signal,
    timeZone: "UTC",
    bars: true,
    xTick: calendar.day,
    title: calendar.weekday,
  });
  const [totals, shares] = [el("div", { class: "figures" }), el("div")];
  const body = el("div", { class: "split" }, el("div", {}, totals, chart.element), shares);
  const nothing = empty(
    "No energy yet",
    "It is counted once a minute is settled, which takes up to 20 minutes.",
  );

  async function update(meter) {
    const days = await getFresh(meterPath(page.id, "/days"), query(), [state.unit, page.version]);
    if (!days) return;
    nothing.hidden = days.date.length > 0;
    body.hidden = !days.date.length;
    units.hidden = !days.cost;
    if (body.hidden) return;
    const parts = partsOf(page, days);
    const unit = days.cost ? state.unit : "kwh";
    const xs = days.date.map((date) => Date.parse(date) / 1000);
    chart.draw({
      xs,
      range: [xs[0] - DAY_S / 2, xs.at(-1) + DAY_S / 2],
      series: parts.map((part) => ({ ...part, values: part[unit] })),
      isGap: () => false,
      yTick: (value) => (unit === "cost" ? cost(value) : `${value.toLocaleString()} kWh`),
      format: unit === "cost" ? cost : kwh,
      least: 0.005,
    });
    const generates = sum(days.generation_kwh) + sum(days.export_kwh) > 0;
    fill(
      totals,
      figure("Used", kwh(sum(days.load_kwh))),
      generates && [
        figure(
          "Generated",
          kwh(sum(days.generation_kwh)),
          meter.quality.flag_minutes.pv_estimated && "estimated",
        ),
        figure("Imported", kwh(sum(days.import_kwh))),
        figure("Exported", kwh(sum(days.export_kwh))),
      ],
      days.cost && figure(generates ? "Net bill" : "Cost", cost(sum(days.cost))),
    );
    fill(
      shares,
      sharesTable(parts, days.cost && cost),
      note(
        `${percent(sum(days.revised_minutes) / sum(days.minutes))} of these minutes are revised in hindsight.`,
      ),
      generates &&
        days.cost &&
        note("Appliances are priced as if all of their energy were bought."),
    );
  }

  const tools = [!hasTariff && priceBox, units, spans, save];
  return { element: card("energy", "Energy by day", tools, body, nothing), update };
}

function partsOf(page, days) {
  const less = (values, taken) => values?.map((value, i) => value - taken[i]);
  const alwaysOn = (unit) => days[`always_on_${unit}`];
  const other = (unit) => less(days[`other_${unit}`], alwaysOn(unit));
  return [
    { ...ALWAYS_ON, kwh: alwaysOn("kwh"), cost: alwaysOn("cost") },
    { ...OTHER, kwh: other("kwh"), cost: other("cost") },
    ...Object.entries(days.appliances).map(([name, figures]) => ({
      ...page.appliance(name),
      ...figures,
    })),
  ];
}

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
