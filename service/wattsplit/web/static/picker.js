// The Home Assistant add-on's first page: which of its sensors are the meter.

import { get, post } from "./api.js";
import { card, el, empty, fill, note } from "./dom.js";
import { sentence, watts } from "./format.js";
import { form, primary } from "./teaching.js";
import { followTheme } from "./theme.js";

const RETRY_MS = 1000;
const ROLES = {
  grid: "Grid, or its import",
  grid_export: "Grid export",
  solar: "Solar",
  battery: "Battery, out positive",
  battery_reversed: "Battery, out negative",
  plugs: "One appliance's plug",
};
const show = (...children) =>
  fill(document.querySelector("main"), card("picker", "Pick your meter", null, children));

function row({ entity, name, power_w }, roles) {
  const options = Object.entries(ROLES).map(([value, text]) =>
    el("option", { value, selected: roles[value].includes(entity) }, text),
  );
  const now = power_w == null ? "unavailable" : watts(power_w);
  return el(
    "li",
    {},
    el("span", {}, name, el("small", {}, `${now} · ${entity}`)),
    el(
      "select",
      { name: entity, "aria-label": name },
      el("option", { value: "" }, "Not used"),
      options,
    ),
  );
}

async function choose(values) {
  const having = (role) => Object.keys(values).filter((entity) => values[entity] === role);
  await post("choose", Object.fromEntries(Object.keys(ROLES).map((role) => [role, having(role)])));
  show(empty("Starting", "The dashboard opens by itself."));
  setInterval(
    () =>
      get("meters").then(
        () => location.reload(),
        () => {},
      ),
    RETRY_MS,
  );
}

async function start() {
  try {
    const { sensors, roles } = await get("sensors");
    if (!sensors.length)
      throw new Error("Home Assistant has no sensor in W or kW: add your meter to it");
    const rows = sensors.map((sensor) => row(sensor, roles));
    show(
      note(
        "Say which sensor measures the whole home at the grid. For phases, pick each. ",
        "Solar, a battery and smart plugs make the split better.",
      ),
      form(choose, el("ul", {}, rows), primary("Start")),
    );
  } catch (error) {
    show(empty("No sensors yet", sentence(error.message)));
    setTimeout(start, RETRY_MS);
  }
}

followTheme(document.getElementById("theme"));
start();
