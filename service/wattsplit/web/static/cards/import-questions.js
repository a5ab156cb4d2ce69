// What users can say about their files: the command's options, as a form.

import { el } from "../dom.js";
import { field } from "../teaching.js";

const ROLES = [
  ["Grid, or its import", "+power_w"],
  ["Grid export", "-power_w"],
  ["Solar", "+pv_w"],
  ["Solar, as negative", "-pv_w"],
  ["Battery, out positive", "+battery_w"],
  ["Battery, out negative", "-battery_w"],
  ["An appliance", "appliance"],
  ["Leave out", "ignored"],
];
const UNITS = [
  ["W", "W"],
  ["kW", "kW"],
  ["Wh in each row", "Wh/row"],
  ["kWh in each row", "kWh/row"],
  ["Wh counter", "Wh-total"],
  ["kWh counter", "kWh-total"],
];
const ORDERS = [
  ["Day first", "dmy"],
  ["Month first", "mdy"],
];
const DECIMALS = [
  ["Point: 1.5", "point"],
  ["Comma: 1,5", "comma"],
];
const ENCODINGS = [
  ["Windows-1252", "cp1252"],
  ["UTF-16", "utf-16"],
];

/** The reader ends a question with the flags that answer it. Here the form does. */
export const withoutFlags = (text) =>
  text
    .replace(/^no power_w column: /, "")
    .replace(/[:;,]? (or |else |so )*(pass|with|give|check its) --.*/, "")
    .replace(/^say /, "Say ");

export function questions({ contents, time_zone }, answers) {
  const select = (name, options, attributes) =>
    el(
      "select",
      { name, ...attributes },
      [["Automatic", ""], ...options].map(([text, value]) =>
        el("option", { value, selected: answers[name] === value }, text),
      ),
    );
  const typed = (name, placeholder, more) =>
    el("input", { name, placeholder, value: answers[name], autocomplete: "off", ...more });
  const zones = ["UTC", ...Intl.supportedValuesOf("timeZone")];
  const columns = contents.columns.map((column) => [
    el("span", {}, column),
    select(`role:${column}`, ROLES, { "aria-label": `What ${column} is` }),
    select(`unit:${column}`, UNITS, { "aria-label": `Unit of ${column}` }),
  ]);
  const headings = ["Column", "What it is", "Unit"].map((text) => el("small", {}, text));
  return [
    columns.length > 0 && el("div", { class: "columns" }, headings, columns),
    field("Zone of times that name none", typed("timezone", time_zone, { list: "zones" })),
    el(
      "datalist",
      { id: "zones" },
      zones.map((value) => el("option", { value })),
    ),
    field("Dates", select("date_order", ORDERS)),
    field("Decimals", select("decimal", DECIMALS)),
    field("Encoding", select("encoding", ENCODINGS)),
    field("Column of times", typed("ts", "Automatic")),
  ];
}

/** The form's values, as the API takes them. */
export function readAnswers(values, { contents }) {
  const [columns, units] = [new Map(values.ts ? [["ts", values.ts]] : []), new Map()];
  for (const column of contents.columns) {
    const [role, unit] = [values[`role:${column}`], values[`unit:${column}`]];
    const name = role?.slice(1);
    if (role === "ignored") continue;
    if (role === "appliance") columns.set(column.replace(/^sensor\.|_power$/g, ""), column);
    else if (role) columns.set(name, `${columns.get(name) ?? ""}${role[0]}${column}`);
    if (unit) units.set(column, unit);
  }
  const named = ["timezone", "date_order", "decimal", "encoding"].filter((name) => values[name]);
  const options = {
    columns: Object.fromEntries(columns),
    units: Object.fromEntries(units),
    ...Object.fromEntries(named.map((name) => [name, values[name].trim()])),
  };
  const ignored = contents.columns.filter((column) => values[`role:${column}`] === "ignored");
  return { options, ignored };
}
