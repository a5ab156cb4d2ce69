// Numbers and times in the reader's own style, and in the meter's time zone.

export const DAY_S = 86_400;

export const number = (value, digits = 0) =>
  value.toLocaleString(undefined, {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    signDisplay: "negative",
  });

export function watts(value) {
  if (value == null) return "–";
  if (Math.abs(value) < 999.5) return `${number(value)} W`;
  if (Math.abs(value) >= 999_950) return `${number(value / 1e6, 2)} MW`;
  return `${number(value / 1000, Math.abs(value) < 9995 ? 2 : 1)} kW`;
}

export const kwh = (value) => `${number(value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} kWh`;
export const percent = (share) => (share == null ? "–" : `${number(100 * share)}%`);
export const count = (n, thing) => `${number(n)} ${thing}${n === 1 ? "" : "s"}`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function money(value, currency) {
  if (/^[a-z]{3}$/i.test(currency))
    return value.toLocaleString(undefined, { style: "currency", currency });
  return `${number(value, 2)} ${currency}`.trim();
}

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 60) return `${Math.max(0, Math.floor(seconds))} s`;
  if (minutes < 60) return `${minutes} min`;
  if (seconds < 2 * DAY_S)
    return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ""}`;
  return count(Math.round(seconds / DAY_S), "day");
}

export function clock(timeZone) {
  const style = (options) => {
    const format = new Intl.DateTimeFormat(undefined, { timeZone, ...options });
    return (ts) => format.format(ts * 1000);
  };
  const time = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  const day = { day: "numeric", month: "short" };
  return {
    time: style(time),
    day: style(day),
    date: style({ ...day, year: "numeric" }),
    weekday: style({ ...day, weekday: "short" }),
    dayName: style({ weekday: "short" }),
    moment: style({ ...day, ...time }),
  };
}

export const ago = (seconds) => (seconds < 10 ? "just now" : `${duration(seconds)} ago`);

export const kindName = (kind) => sentence(kind.replaceAll("_", " ")).replace(/^Ev /, "EV ");
