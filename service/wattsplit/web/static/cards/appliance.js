// One appliance in the Appliances card: what is known of it, and what can be done with it.

import { button, dot, el } from "../dom.js";
import { count, duration, kindName, kwh, number, sentence, watts } from "../format.js";
import { active, form, primary, teach } from "../teaching.js";

const BADGES = { waiting: "not in the model yet", proposed: "counted once named" };
const EXAMPLES = 3;

export function applianceTile(page, each) {
  const { id, label, state, found, plug } = each;
  const colour = state === "counted" ? page.appliance(id).colour : "var(--always-on)";
  const line = (...children) => el("small", {}, children);
  const week = state === "counted" && each.last_week.runs && each.last_week;
  const note = each.note && !each.is_unnamed && line(sentence(each.note));
  return el(
    "article",
    { class: "tile", "aria-label": label },
    el(
      "h3",
      {},
      dot(colour),
      label,
      BADGES[state] && el("span", { class: "badge" }, BADGES[state]),
    ),
    week ? line(lastWeek(week)) : found && describe(page, found, each.is_unnamed, colour),
    plug &&
      line(
        `Plug${plug.topic ? ` on ${plug.topic}` : ""}: ${plug.text}`,
        plug.minutes && `; ${duration(plug.minutes * 60)} stored`,
      ),
    !week && note,
    page.learning.phase !== "fixed" &&
      (each.is_unnamed
        ? actions(page, each)
        : el("details", {}, el("summary", {}, "Edit"), week && note, actions(page, each))),
  );
}

/** As high as the tile that it replaces. */
export function dismissedTile(page, { id, label }, old) {
  const undo = form(() => teach(page, "restore", { appliance: id }), el("button", {}, "Undo"));
  return el(
    "article",
    { class: "tile dismissed", "aria-label": label, style: { minHeight: `${old.offsetHeight}px` } },
    el(
      "div",
      {},
      el("h3", {}, label),
      el("small", {}, "Dismissed: its load counts as unidentified."),
    ),
    undo,
  );
}

const lastWeek = ({ runs, minutes, energy_kwh }) =>
  `Last 7 days: ${kwh(energy_kwh)}, ${count(runs, "run")} of about ${duration(minutes * 60)}`;

function describe(page, found, isUnnamed, colour) {
  const hours = found.usual_hours.join(", ").replaceAll("-", "\u2060–\u2060");
  const runs = count(Math.max(1, Math.round(found.runs_per_week)), "run");
  const summary = `${watts(found.watts)} for ${duration(found.minutes * 60)}`;
  if (!isUnnamed) return el("small", {}, `${summary}, ${runs} a week`);
  const most = Math.max(...found.hours);
  const bars = found.hours.map((runs, hour) =>
    el("span", {
      title: `${number(hour)}:00: ${count(runs, "run")}`,
      style: { height: `${(100 * runs) / most}%`, background: runs ? colour : "" },
    }),
  );
  return [
    el("p", {}, el("b", {}, summary), found.kind && ` · perhaps: ${kindName(found.kind)}`),
    el(
      "small",
      {},
      `${runs} and ${kwh(found.kwh_per_week)} a week, `,
      hours ? `mostly ${hours}` : "at any hour",
    ),
    el("div", { class: "hours", "aria-hidden": "true" }, bars),
    el(
      "div",
      { class: "hour-ticks", "aria-hidden": "true" },
      ["00", "06", "12", "18"].map((text) => el("span", {}, text)),
    ),
    el("small", {}, "Examples: ", links(page, found.examples)),
  ];
}

const links = (page, spans) =>
  spans
    .slice(-EXAMPLES)
    .map((span) =>
      button(page.clock.moment(span[0]), () => showSpan(page, span), { class: "link" }),
    );

export function showSpan(page, [start, stop]) {
  const margin = Math.max(900, Math.round((stop - start) / 2));
  const detail = { start: Math.floor(start) - margin, stop: Math.ceil(stop) + margin };
  page.events.dispatchEvent(new CustomEvent("show-range", { detail }));
}

function actions(page, each) {
  const { id: appliance, found, plug } = each;
  const guess = found?.kind ? kindName(found.kind) : "";
  const isTaken = page.learning.appliances.some(({ label }) => label === guess);
  const name = el("input", {
    name: "label",
    value: each.is_unnamed ? (isTaken ? "" : guess) : each.label,
    placeholder: "What is it?",
    maxlength: 60,
    autocomplete: "off",
    "aria-label": "Name",
  });
  const others = active(page.learning).filter(({ id }) => id !== appliance);
  const act = (text, value, attributes) =>
    el("button", { name: "action", value, ...attributes }, text);
  const merge = act("Merge", "merge", { hidden: true });
  const into = el(
    "select",
    { name: "into", "aria-label": "Merge into", onchange: () => (merge.hidden = !into.value) },
    el("option", { value: "" }, "Merge into…"),
    others.map(({ id, label }) => el("option", { value: id }, label)),
  );
  async function submit({ action = "name", label, into }) {
    const more = { name: { label }, merge: { into } }[action];
    document.activeElement.blur(); // a tile is not drawn again while it is being typed in
    await teach(page, action, { appliance, ...more });
  }
  return form(
    submit,
    el("div", { class: "tools naming" }, name, primary(each.is_unnamed ? "Name it" : "Rename")),
    el(
      "div",
      { class: "tools" },
      each.is_removable && !plug && others.length && [into, merge],
      plug?.topic && act("Take the plug back", "take-back"),
      each.is_removable && act("Dismiss", "dismiss"),
    ),
  );
}
