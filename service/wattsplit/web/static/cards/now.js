// The latest minute: where the power comes from, and where it goes.

import { bar, card, dot, el, figure, fill, note } from "../dom.js";
import { kwh, percent, watts } from "../format.js";
import { ALWAYS_ON, OTHER, SUPPLIES, flagWords } from "../names.js";

const UNSURE = 0.7;
const IDLE_W = 5;

export function suppliesCard() {
  const element = el("section", { id: "supplies", "aria-label": "Supply" });

  function update({ live }) {
    const flow = (value, positive, negative) =>
      Math.abs(value) < IDLE_W ? "idle" : value > 0 ? positive : negative;
    const details = {
      grid_w: flow(live.grid_w, "importing", "exporting"),
      pv_w: live.flags.includes("pv_estimated")
        ? "estimated"
        : flow(live.pv_w, "generating", "drawing"),
      wind_w: flow(live.wind_w, "generating", "drawing"),
      battery_w: flow(live.battery_w, "discharging", "charging"),
    };
    const running = Object.values(live.appliances).filter((state) => state.on).length;
    const total = Object.keys(live.appliances).length;
    fill(
      element,
      figure("Home is using", watts(live.load_w), total && `${running} of ${total} running`),
      Object.entries(SUPPLIES).map(
        ([name, { label, colour }]) =>
          live[name] != null &&
          figure([dot(colour), label], watts(Math.abs(live[name])), details[name]),
      ),
      live.always_on_w
        ? figure(
            [dot(ALWAYS_ON.colour), ALWAYS_ON.label],
            watts(live.always_on_w),
            `${kwh(live.always_on_w * 8.76)} a year`,
          )
        : figure([dot(ALWAYS_ON.colour), ALWAYS_ON.label], "–", "not known yet"),
    );
  }

  return { element, update };
}

export function nowCard(page) {
  const body = el("div");

  function update({ live, model }) {
    const row = ({ label, colour }, powerW, remark) =>
      el(
        "li",
        {},
        el("span", {}, dot(colour), label, remark),
        el("b", {}, watts(powerW)),
        bar(live.load_w ? powerW / live.load_w : 0, colour),
      );
    const sure = ({ confidence }) =>
      el(
        "small",
        { class: confidence < UNSURE && "unsure" },
        `${percent(Math.min(confidence, 0.99))} sure`,
      );
    const states = Object.entries(live.appliances).sort(([, a], [, b]) => b.power_w - a.power_w);
    const on = states.filter(([, state]) => state.on);
    const off = Object.entries(live.appliances).filter(([, state]) => !state.on);
    const offRow = ([name, state]) => {
      const { label, colour } = page.appliance(name);
      const standby = state.power_w >= 1 && `${watts(state.power_w)}, `;
      return el(
        "li",
        {},
        el("span", {}, dot(colour), label),
        el("small", {}, standby, state.confidence < UNSURE ? "maybe off" : "off"),
      );
    };
    fill(
      body,
      el(
        "ul",
        { class: "shares" },
        on.map(([name, state]) => row(page.appliance(name), state.power_w, sure(state))),
        row(OTHER, live.other_w - live.always_on_w),
        live.always_on_w > 0 && row(ALWAYS_ON, live.always_on_w),
      ),
      off.length && el("ul", { class: "off", "aria-label": "Off" }, off.map(offRow)),
      !states.length && note("An appliance is listed once it has been seen in hindsight."),
      states.length &&
        model?.origin === "built-in" &&
        note("These are guesses of the built-in model, which is not fitted to this home."),
      live.flags
        .map(flagWords)
        .map(([title, words]) => el("p", { class: "flag" }, el("strong", {}, title), words)),
    );
  }

  return { element: card("now", "On now", [], body), update };
}
