// The latest minute: where the power comes from, and where it goes.

import { freshGetter, meterPath } from "../api.js";
import { bar, card, dot, el, figure, note } from "../dom.js";
import { clock, duration, kwh, money, percent, watts } from "../format.js";
import { ALWAYS_ON, UNIDENTIFIED, SUPPLIES, flagWords } from "../names.js";
import { patch } from "../patch.js";
import { flatPrice } from "../price.js";

const UNSURE = 0.7;
const IDLE_W = 5;
const calendar = clock("UTC");
const WORTH_A_WORD = [
  "negative_load",
  "missing_field",
  "inverter_silent",
  "new_pv",
  "battery_suspected",
  "left_out",
];

/** The model's best path may have an appliance on that it thinks is more likely off. */
export const isRunning = ({ on, measured, confidence }) => on && (measured || confidence >= 0.5);

export function suppliesCard(page) {
  const element = el("section", { id: "supplies", "aria-label": "Supply" });
  const getFresh = freshGetter();
  let today;

  async function update(meter) {
    draw(meter);
    const query = { price: flatPrice(meter) };
    const days =
      meter.has_history && (await getFresh(meterPath(page.id, "/days"), query, page.version));
    if (!days) return;
    today = days.date.length > 0 && days;
    draw(page.meter);
  }

  function draw({ live, health, always_on_w, tariff, has_history, date, day_kwh, peak_w }) {
    const isKnown = health !== "silent" && !live.flags.includes("left_out");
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
    const present = (title, powerW, detail) =>
      isKnown ? figure(title, watts(powerW), detail) : figure(title, "–", "not known now");
    const states = Object.values(live.appliances);
    const running = states.length && `${states.filter(isRunning).length || "nothing"} running`;
    const alwaysOn = [dot(ALWAYS_ON.colour), ALWAYS_ON.label];
    patch(
      element,
      present("Home is using", live.load_w, running),
      Object.entries(SUPPLIES).map(
        ([name, { label, colour }]) =>
          live[name] != null && present([dot(colour), label], Math.abs(live[name]), details[name]),
      ),
      today &&
        figure(
          isKnown ? "Today so far" : page.clock.day(live.ts),
          today.cost ? money(today.cost[0], tariff.currency) : kwh(today.load_kwh[0]),
          today.cost && `${kwh(today.load_kwh[0])} used`,
        ),
      !has_history &&
        date &&
        figure(calendar.weekday(Date.parse(date) / 1000), kwh(day_kwh), `peak of ${watts(peak_w)}`),
      always_on_w
        ? figure(alwaysOn, watts(always_on_w), `${kwh(always_on_w * 8.76)} a year`)
        : figure(alwaysOn, "–", "not known yet"),
    );
  }

  return { element, update };
}

export function nowCard(page) {
  const body = el("div");

  function update({ live, model, health, always_on_w }) {
    if (health === "silent") {
      const last = `${watts(live.load_w)} at ${page.clock.moment(live.ts)}`;
      return patch(body, note(`Not known while the meter is silent. The home last used ${last}.`));
    }
    const row = ({ label, colour }, powerW, remark, below) =>
      el(
        "li",
        {},
        el("span", {}, dot(colour), label, remark),
        el("b", {}, watts(powerW)),
        below ?? bar(live.load_w ? Math.min(1, powerW / live.load_w) : 0, colour),
      );
    const onRow = ([name, state]) =>
      row(
        page.appliance(name),
        state.power_w,
        certainty(state),
        timeLeft(state, page.appliance(name)),
      );
    const offRow = ([name, state]) => {
      const { label, colour } = page.appliance(name);
      const standby = state.power_w >= 1 && `${watts(state.power_w)}, `;
      return el(
        "li",
        {},
        el("span", {}, dot(colour), label),
        el("small", {}, standby, rest(state)),
      );
    };
    const states = Object.entries(live.appliances);
    // One that pauses in its programme is still at work.
    const isBusy = ([, state]) => isRunning(state) || state.remaining_s != null;
    const on = states.filter(isBusy).sort(([, a], [, b]) => b.power_w - a.power_w);
    const off = states.filter((each) => !isBusy(each));
    const alwaysOnW = Math.min(always_on_w ?? live.always_on_w, live.load_w);
    patch(
      body,
      !live.flags.includes("left_out") && [
        el(
          "ul",
          { class: "shares" },
          on.map(onRow),
          row(UNIDENTIFIED, Math.max(0, live.other_w - alwaysOnW)),
          alwaysOnW > 0 && row(ALWAYS_ON, alwaysOnW),
        ),
        off.length && el("ul", { class: "off", "aria-label": "Off" }, off.map(offRow)),
        live.split_ts && note(`This is the split at ${page.clock.time(live.split_ts)}.`),
        !states.length && note("An appliance is listed once it has been seen in hindsight."),
        states.some(([, state]) => !state.measured) &&
          model?.origin === "built-in" &&
          note("These are guesses of the built-in model, which is not fitted to this home."),
      ],
      live.flags
        .filter((flag) => WORTH_A_WORD.includes(flag))
        .map(flagWords)
        .map(([title, words]) => el("p", { class: "flag" }, el("strong", {}, title), words)),
    );
  }

  return { element: card("now", "On now", [], body), update };
}

function certainty(state) {
  if (state.measured) return el("small", { class: "measured" }, "measured");
  if (!isRunning(state)) return el("small", {}, "pausing");
  const words = `${percent(Math.min(state.confidence, 0.99))} sure`;
  return el("small", { class: state.confidence < UNSURE && "unsure" }, words);
}

function rest({ on, measured, confidence }) {
  if (measured) return "off, measured";
  return on ? "perhaps on" : confidence < UNSURE ? "perhaps off" : "off";
}

function timeLeft({ remaining_s, progress }, { colour }) {
  if (remaining_s == null) return null;
  const words = remaining_s < 60 ? "nearly done" : `about ${duration(remaining_s)} left`;
  const done = Object.assign(bar(progress ?? 0, colour), {
    role: "progressbar",
    ariaLabel: words,
    ariaValueNow: Math.round(100 * (progress ?? 0)),
  });
  return el("div", { class: "left" }, done, el("small", {}, words));
}
