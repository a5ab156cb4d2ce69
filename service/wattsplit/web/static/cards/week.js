// A week in words and money: what changed, what is always on, and what could have been saved.

import { freshGetter, meterPath } from "../api.js";
import { card, dot, el, empty, fill, note, table } from "../dom.js";
import { count, duration, kwh, money, number, sum, watts } from "../format.js";
import { periodPicker, periodWords } from "../period.js";
import { flatPrice } from "../price.js";

const YOUNG_DAYS = 2; // a week has little to say before then, so the last one is shown
const LEAST_KWH = 0.5;
const LEAST_SHARE = 0.05; // of the usual; a smaller change is chance
const CAUSES = 3;

export function weekCard(page) {
  const getFresh = freshGetter();
  const picker = periodPicker(page, "week", () => update(page.meter), { daysBack: YOUNG_DAYS });
  const [when, body] = [el("p", { class: "when" }), el("div")];

  async function update(meter) {
    const range = picker.range();
    const query = { date: range.start, price: flatPrice(meter) };
    const week = await getFresh(meterPath(page.id, "/week"), query, page.version);
    if (!week) return;
    const cost = (value) => money(value, meter.tariff.currency);
    const topic = (title, make) => {
      const content = make(page, week, cost);
      return content && el("div", {}, el("h3", {}, title), content);
    };
    const topics = [
      topic("What changed", change),
      topic("Always on", alwaysOn),
      topic("What a run costs", runCosts),
      topic("Better times", moves),
    ];
    when.textContent = periodWords(range);
    fill(
      body,
      topics.some(Boolean)
        ? el("div", { class: "topics" }, topics)
        : empty("Too little to say of this week", "It takes a day of readings."),
      week.always_on?.year_cost != null &&
        note("Appliances and always-on are priced as if bought. The bill and savings are net."),
    );
  }

  return { element: card("week", "Your week", picker.element, when, body), update };
}

const line = (...children) => el("p", {}, children);
const bold = (text) => el("b", {}, text);
const side = (difference) => (difference > 0 ? "more" : "less");
const named = ({ label, colour }) => [dot(colour), label];

function change(page, { change, minutes }, cost) {
  if (!change) return minutes >= 1440 && note("No earlier week has readings to compare with.");
  const [{ load }, hours] = [change, Math.round(change.minutes / 60)];
  const rise = (each) => each.kwh - each.usual_kwh;
  const costRise = (each) => each.cost - each.usual_cost;
  const matters = (each) =>
    Math.abs(rise(each)) >= Math.max(LEAST_KWH, LEAST_SHARE * each.usual_kwh);
  const causes = Object.entries(change.appliances)
    .filter(([, each]) => matters(each))
    .sort(([, a], [, b]) => Math.abs(rise(b)) - Math.abs(rise(a)))
    .slice(0, CAUSES);
  const restKwh = rise(load) - sum(causes.map(([, each]) => rise(each)));
  const earlier = change.weeks > 1 ? `${change.weeks} earlier weeks, averaged` : "an earlier week";
  return [
    line(
      change.minutes < 0.95 * minutes
        ? `In the ${duration(hours * 3600)} that can be compared, you`
        : "You",
      ` used ${kwh(load.kwh)}, `,
      matters(load)
        ? [bold(`${kwh(Math.abs(rise(load)))} ${side(rise(load))}`), " than usual. "]
        : [bold("about as much"), " as usual. "],
      load.cost != null && `The bill was ${cost(load.cost)}, against ${cost(load.usual_cost)}.`,
    ),
    causes.map(([name, each]) =>
      line(
        named(page.appliance(name)),
        `: ${kwh(Math.abs(rise(each)))} ${side(rise(each))}`,
        each.cost != null && ` (${costRise(each) > 0 ? "+" : ""}${cost(costRise(each))})`,
      ),
    ),
    causes.length &&
      Math.abs(restKwh) >= LEAST_KWH &&
      line(`All the rest: ${kwh(Math.abs(restKwh))} ${side(restKwh)}`),
    note(`Usual is the same hours of ${earlier}.`),
  ];
}

function alwaysOn(page, { always_on }, cost) {
  if (!always_on) return null;
  const { trend_w, year_kwh, year_cost } = always_on;
  const weeks = trend_w.slice(trend_w.findIndex((powerW) => powerW != null));
  const [rise, most] = [weeks.at(-1) - weeks[0], Math.max(...weeks)];
  const since = `${count(weeks.length - 1, "week")} before`;
  const column = (powerW) =>
    el("span", { title: powerW && watts(powerW), style: { height: percentOf(powerW, most) } });
  return [
    line(
      `${watts(weeks.at(-1))} never goes off. Over a year that is `,
      year_cost == null ? bold(kwh(year_kwh)) : [`${kwh(year_kwh)}, or `, bold(cost(year_cost))],
      ".",
    ),
    weeks.length > 1 && [
      line(
        Math.abs(rise) < Math.max(5, LEAST_SHARE * weeks[0])
          ? `It was about the same ${since}.`
          : `It is ${watts(Math.abs(rise))} ${side(rise)} than ${since}.`,
      ),
      el("div", { class: "trend", "aria-hidden": "true" }, weeks.map(column)),
    ],
  ];
}

const percentOf = (part, whole) => `${(100 * part) / whole}%`;

function runCosts(page, { runs }, cost) {
  const ranked = Object.entries(runs).sort(([, a], [, b]) => b.kwh - a.kwh);
  const row = ([name, each]) => [
    named(page.appliance(name)),
    number(each.runs),
    each.cost == null ? kwh(each.kwh) : cost(each.cost),
  ];
  return ranked.length > 0 && table(["Appliance", "Runs", "Each"], ranked.map(row));
}

function moves(page, { moves, movable_runs }, cost) {
  const gain = (each) => each.saved_cost ?? each.sun_kwh;
  const ranked = Object.entries(moves).sort(([, a], [, b]) => gain(b) - gain(a));
  const advice = ([name, { runs, sun_runs, sun_kwh, saved_cost, example_ts }]) => {
    const where = [
      sun_runs && `${count(sun_runs, "run")} into your own surplus`,
      runs > sun_runs && `${count(runs - sun_runs, "run")} into the cheap hours`,
    ];
    const [was, better] = example_ts.map(
      (ts) => `${page.clock.dayName(ts)} ${page.clock.time(ts)}`,
    );
    return line(
      named(page.appliance(name)),
      `: moving ${where.filter(Boolean).join(" and ")} would have saved `,
      saved_cost == null ? ["buying ", bold(kwh(sun_kwh))] : bold(cost(saved_cost)),
      ". ",
      el("small", {}, `Best: from ${was} to ${better}.`),
    );
  };
  if (ranked.length) return ranked.map(advice);
  return movable_runs > 0 && line("Running appliances at other times would have saved little.");
}
