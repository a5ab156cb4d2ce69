// What the home is judged to have, with how likely that is, and why.

import { bar, card, el, note } from "../dom.js";
import { percent, sentence } from "../format.js";
import { HAS } from "../names.js";
import { patch } from "../patch.js";

function tile([kind, { answer, confidence, evidence, is_registered }]) {
  const remark = kind === "pv" && answer === "yes" && (is_registered ? "metered" : "unregistered");
  const colour = answer === "yes" ? "var(--accent)" : "var(--always-on)";
  return el(
    "div",
    { class: answer === "yes" ? "tile yes" : "tile" },
    el("h3", {}, HAS[kind], remark && el("span", { class: "badge" }, remark)),
    el("p", {}, el("b", {}, sentence(answer)), " ", el("small", {}, likelihood(confidence))),
    bar(confidence, colour),
    el("p", {}, evidence),
  );
}

const likelihood = (confidence) => `${percent(confidence)} likely to be there`;

export function judgementsCard() {
  const body = el("div");
  function update({ has }) {
    const judged = Object.keys(HAS).flatMap((kind) => (has?.[kind] ? [[kind, has[kind]]] : []));
    patch(
      body,
      judged.length
        ? el("div", { class: "tiles" }, judged.map(tile))
        : note("A car, a heat pump, a water heater and panels are judged after its first day."),
    );
  }
  return { element: card("has", "What this home has", [], body), update };
}
