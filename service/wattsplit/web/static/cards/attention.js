// What needs attention: a silence, a poor fit, faults of the signal and of sources, and recent alerts.

import { button, drawer, el, fold, note, prose } from "../dom.js";
import { DAY_S, ago } from "../format.js";
import { HEALTH, flagWords } from "../names.js";

const DISMISSED = "wattsplit.dismissed";
const REMEMBERED = 200;
const FINISHED_S = 3 * 3600; // after which a finished wash is no news
const SOURCE_TITLES = {
  never_heard: "Never heard",
  refused: "Messages refused",
  no_reading: "No reading in its messages",
  incomplete: "Readings incomplete",
};

const dismissed = () => JSON.parse(localStorage.getItem(DISMISSED) ?? "[]");

const notice = (tone, title, ...children) =>
  el("li", { class: `notice ${tone}` }, el("div", {}, title && el("strong", {}, title), children));

/** With `isNamed`, it says whose source it is. */
function sourceNotice({ meter, fault, text, is_sure, last_message }, isNamed) {
  const isWaiting = fault === "never_heard" && !is_sure;
  const title = isWaiting ? "Waiting for a first message" : SOURCE_TITLES[fault];
  return notice(
    isWaiting ? "calm" : "",
    isNamed ? `${meter}: ${title.toLowerCase()}` : title,
    el("p", {}, prose(text)),
    last_message && [
      el("small", {}, `Last message, on ${last_message.topic}`),
      el("pre", {}, last_message.text || "(empty)"),
    ],
  );
}

/** The sources of meters that have no page of their own open. */
export function sourceList() {
  const element = el("ul", { class: "notices", "aria-label": "Sources" });
  const draw = drawer(element);
  const show = (sources) =>
    draw(sources.map(lasting), () => sources.map((source) => sourceNotice(source, true)));
  return { element, show };
}

const lasting = ({ text, is_sure, last_message }) => [text, is_sure, last_message?.text];

export function attentionCard(page) {
  const element = el("ul", { id: "attention", class: "notices", "aria-label": "Needs attention" });
  const draw = drawer(element);
  const keyOf = (alert) => `${page.id} ${alert.id}`;

  function alertNotice(alert) {
    const dismiss = () => {
      const keys = [...dismissed(), keyOf(alert)].slice(-REMEMBERED);
      localStorage.setItem(DISMISSED, JSON.stringify(keys));
      update(page.meter);
    };
    const item = notice(
      alert.kind === "finished" ? "calm" : "",
      null,
      el("p", {}, prose(alert.text)),
      el("small", {}, page.clock.moment(alert.ts)),
    );
    item.append(button("Got it", dismiss));
    return item;
  }

  function update({ health, cause, faults, sources, alerts, live, heard_ts, server_ts }) {
    const gone = dismissed();
    const now = live?.ts + Math.max(0, server_ts - heard_ts);
    // A fault is shown for as long as it lasts. Its alert would outlive it, but for a loss.
    const news = alerts.filter(
      (alert) =>
        (alert.kind !== "signal" || alert.lost_kwh != null) &&
        now - alert.ts < (alert.kind === "finished" ? FINISHED_S : DAY_S) &&
        !gone.includes(keyOf(alert)),
    );
    const silence = health === "silent" && ago(server_ts - heard_ts);
    // Faults and sources have notices of their own, which say more.
    const isSaid = health === "silent" || (health !== "poor_fit" && faults.length + sources.length);
    const verdict = !isSaid && cause;
    draw([silence, verdict, faults, sources.map(lasting), news], () => [
      verdict && notice("", HEALTH[health].label, el("p", {}, prose(verdict))),
      silence &&
        notice(
          "",
          "The meter is silent",
          el("p", {}, `Its last reading came ${silence}. Check it, and its way to the broker.`),
        ),
      sources.map((source) => sourceNotice(source)),
      faults.map(({ fault, text }) => notice("", flagWords(fault)[0], el("p", {}, prose(text)))),
      news.map(alertNotice),
    ]);
  }

  return { element, update };
}

export function pastAlertsCard(page) {
  const body = el("div");
  const draw = drawer(body);
  const row = ({ ts, text }) =>
    el("li", {}, el("span", {}, prose(text)), el("small", {}, page.clock.moment(ts)));
  const update = ({ alerts }) =>
    draw(alerts, () =>
      alerts.length ? el("ul", { class: "flags" }, alerts.map(row)) : note("None so far."),
    );
  return { element: fold("alerts", "Latest alerts", body), update };
}
