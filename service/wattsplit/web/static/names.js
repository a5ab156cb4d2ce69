// What things are called, and their colours.

import { kindName, sentence } from "./format.js";

const PALETTE = [
  "#3b82f6",
  "#ef5d60",
  "#a56de2",
  "#f78c3b",
  "#14b8a6",
  "#ec6cb5",
  "#84b838",
  "#5560d6",
  "#b9825a",
  "#45c1ee",
  "#c026d3",
  "#0f766e",
];

export const ALWAYS_ON = { label: "Always on", colour: "var(--always-on)" };
export const UNIDENTIFIED = { label: "Unidentified", colour: "var(--other)" };
export const OTHER = { label: "Other", colour: "var(--other)" };
export const SUPPLIES = {
  grid_w: { label: "Grid", colour: "var(--grid)" },
  pv_w: { label: "Solar", colour: "var(--solar)" },
  wind_w: { label: "Wind", colour: "var(--wind)" },
  battery_w: { label: "Battery", colour: "var(--battery)" },
};

export const HEALTH = {
  ok: { label: "OK", tone: "" },
  silent: { label: "Silent", tone: "poor" },
  never_heard: { label: "Never heard", tone: "poor" },
  bad_signal: { label: "Bad signal", tone: "fair" },
  poor_fit: { label: "Poor fit", tone: "fair" },
};

/** What homes are judged to have. */
export const HAS = {
  ev_charger: "Electric car",
  heat_pump: "Heat pump",
  water_heater: "Water heater",
  pv: "Solar panels",
  unregistered_pv: "Unregistered PV",
};

/** Gives `appliance(meter, name) -> {label, colour}`. A name keeps its colour on the whole page. */
export function applianceStyles() {
  const seen = [];
  return (meter, name) => {
    for (const each of [...Object.keys(meter.live?.appliances ?? {}), name])
      if (!seen.includes(each)) seen.push(each);
    const index = seen.indexOf(name);
    const label =
      new Map(Object.entries({ ...meter.model?.labels, ...meter.labels })).get(name) ?? name;
    return {
      label: label === name ? kindName(name) : label,
      colour: PALETTE[index] ?? `hsl(${(index * 137.5) % 360} 55% 55%)`,
    };
  };
}

// In the order of PALETTE.
const KINDS = [
  "ev_charger",
  "water_heater",
  "electric_shower",
  "cooking",
  "heat_pump",
  "tumble_dryer",
  "dishwasher",
  "washing_machine",
  "kettle",
  "fridge",
  "space_heater",
  "microwave",
];

/** Across the fleet, a kind has the same colour on every day. */
export const kindStyle = (kind) =>
  KINDS.includes(kind)
    ? { label: kindName(kind), colour: PALETTE[KINDS.indexOf(kind)] }
    : { ...OTHER, label: kindName(kind) };

const FLAGS = {
  imported: ["Imported", "These minutes came from a file."],
  held: ["Value held", "No new reading came, so the last one stands."],
  after_gap: ["After a gap", "Readings were missing, so the estimates start afresh."],
  warming_up: ["Warming up", "Estimates get better once there are more readings to look back on."],
  negative_load: [
    "Negative load",
    "More is exported than generated. Check the signs, and that all generation is metered.",
  ],
  missing_field: [
    "Field missing",
    "The model was trained with a value, such as current, that the meter is not sending.",
  ],
  unseen_reading: ["Unfamiliar load", "The model never saw this load in training."],
  unseen_transition: ["Unfamiliar change", "The model never saw this change in training."],
  pv_estimated: [
    "Solar is estimated",
    "The panels' output is not metered, so it is worked out from the grid meter.",
  ],
  inverter_silent: ["Inverter silent", "The inverter has stopped reporting."],
  new_pv: [
    "New solar panels?",
    "The meter shows generation that is not metered. Meter it, or train your own model again.",
  ],
  battery_suspected: [
    "Battery hides the load",
    "The grid is being held at zero, so these estimates are guesses.",
  ],
  left_out: ["Left out", "The reading cannot be trusted, so the minute is not counted."],
  filled: ["Filled in", "No readings came, so the meter's own counter gave the energy."],
  // The server has the words for faults.
  spike: ["Impossible readings"],
  frozen: ["The meter seems frozen"],
  wrong_sign: ["Wrong sign"],
  no_sign: ["No sign"],
  wrong_unit: ["Wrong unit"],
  load_side: ["The meter misses the panels"],
  pv_wrong: ["The inverter's power is wrong"],
  pv_out_of_step: ["Solar is out of step"],
  counter_mismatch: ["Power and counter disagree"],
  wrong_clock: ["A clock is wrong"],
};

/** [title, explanation] */
export const flagWords = (flag) => FLAGS[flag] ?? [sentence(flag.replaceAll("_", " ")), ""];
