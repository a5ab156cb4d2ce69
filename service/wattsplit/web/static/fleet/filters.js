// Counts that are also filters. Pressing one again lets go of it.

import { button, el } from "../dom.js";
import { number } from "../format.js";
import { HAS, HEALTH } from "../names.js";
import { patch } from "../patch.js";

/** `options` are [value, label] pairs, and `countOf(answer, value)` gives each one's count. */
function filters(fleet, name, options, countOf, attributes) {
  const buttons = options.map(([value, label]) => {
    const toggle = () => fleet.narrow({ [name]: fleet.asked[name] === value ? null : value });
    return button([el("span", {}, label), " ", el("b", {}, "–")], toggle);
  });
  const show = (answer) =>
    options.forEach(([value], i) => {
      const found = countOf(answer, value) ?? 0;
      patch(buttons[i].lastChild, number(found));
      buttons[i].ariaPressed = fleet.asked[name] === value;
      buttons[i].className = (found && name === "health" && HEALTH[value]?.tone) || "";
    });
  return { element: el("div", { role: "group", ...attributes }, buttons), show };
}

export function healthTiles(fleet) {
  const faults = Object.entries(HEALTH).filter(([health]) => health !== "ok");
  const options = [[null, "All meters"], ...faults.map(([health, { label }]) => [health, label])];
  const countOf = ({ counts }, health) => counts[health ?? "all"];
  return filters(fleet, "health", options, countOf, { id: "health", "aria-label": "Health" });
}

export function hasChips(fleet) {
  const countOf = ({ has_counts }, kind) => has_counts[kind];
  const attributes = { class: "chips", "aria-label": "Homes that have" };
  return filters(fleet, "has", Object.entries(HAS), countOf, attributes);
}
