// Picking a calendar day, week, month or year. Dates are YYYY-MM-DD, in the meter's own calendar.

import { button, choice, el } from "./dom.js";

const PERIODS = [
  ["Day", "day"],
  ["Week", "week"],
  ["Month", "month"],
  ["Year", "year"],
];

export const EARLIEST = "2000-01-01";

const iso = (...parts) => new Date(Date.UTC(...parts)).toISOString().slice(0, 10);

export const dayOf = (ts, timeZone) =>
  new Date(ts * 1000).toLocaleDateString("sv-SE", { timeZone });

export const later = (date, days) =>
  new Date(Date.parse(date) + days * 86_400_000).toISOString().slice(0, 10);

/** When that day begins. Every time zone's days begin on a quarter hour. */
export function midnight(date, timeZone) {
  let ts = Date.parse(date) / 1000 - 15 * 3600;
  while (dayOf(ts, timeZone) < date) ts += 900;
  return ts;
}

/** The first day of the period that holds `date`, and the first day after it. */
function bounds(period, date) {
  const at = new Date(date);
  const [year, month] = [at.getUTCFullYear(), at.getUTCMonth()];
  if (period === "year") return { start: iso(year, 0), stop: iso(year + 1, 0) };
  if (period === "month") return { start: iso(year, month), stop: iso(year, month + 1) };
  const start = period === "week" ? later(date, -((at.getUTCDay() + 6) % 7)) : date;
  return { start, stop: later(start, period === "week" ? 7 : 1) };
}

export function periodWords({ start, stop }) {
  const style = { timeZone: "UTC", day: "numeric", month: "short", year: "numeric" };
  const ends = [start, later(stop, -1)].map((date) => new Date(date));
  return new Intl.DateTimeFormat(undefined, style).formatRange(...ends);
}

/** The first and the last day of a meter's minute history. */
const ofHistory = ({ first_ts, live, time_zone }) =>
  [first_ts ?? live.ts, live.ts].map((ts) => dayOf(ts, time_zone));

/** The same of its days, which may be older than its minutes, and all that it has. */
export function ofDays(meter) {
  if (!meter.date) return ofHistory(meter);
  return [EARLIEST, meter.has_history ? ofHistory(meter)[1] : meter.date];
}

/** A box for any day within `limits(meter)`. Call `show(date)` to keep it up to date. */
export function dayBox(page, onPick, limits = ofHistory) {
  const element = el("input", {
    type: "date",
    "aria-label": "Date",
    // A year that is half typed is out of range.
    onchange: () => element.value && element.validity.valid && onPick(element.value),
  });
  function show(date) {
    if (document.activeElement === element) return; // it may be half typed
    const [min, max] = limits(page.meter);
    Object.assign(element, { min, max, value: date });
  }
  return { element, show };
}

/** `range()` gives {start, stop}. Until another is picked, it holds the day `daysBack` ago. */
export function periodPicker(page, period, onChange, { daysBack = 0, limits = ofHistory } = {}) {
  let picked = null;
  const pick = (date) => {
    picked = date >= limits(page.meter)[1] && !daysBack ? null : date;
    onChange();
  };
  const step = (text, label, date) => button(text, () => pick(date()), { "aria-label": label });
  const back = step("‹", "Earlier", () => later(range().start, -1));
  const forth = step("›", "Later", () => range().stop);
  const box = dayBox(page, pick, limits);
  const periods = choice("Period", PERIODS, period, (chosen) => {
    period = chosen;
    onChange();
  });

  function range() {
    const [first, last] = limits(page.meter);
    const date = picked ?? [first, later(last, -daysBack)].sort()[1];
    const found = bounds(period, date);
    [back.disabled, forth.disabled] = [found.start <= first, found.stop > last];
    box.show(date);
    return found;
  }

  return { periods, element: el("div", { class: "steps" }, back, box.element, forth), range };
}
