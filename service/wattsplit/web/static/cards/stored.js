// What is stored about the meter: the switch for its minute history, and forgetting it.

import { freshGetter, meterPath, post } from "../api.js";
import { button, card, el } from "../dom.js";
import { sentence } from "../format.js";
import { patch } from "../patch.js";
import { form } from "../teaching.js";

const GOES = [
  "its readings, days and minute history",
  "its lifetime kWh counters",
  "its lessons and learned models",
  "its metrics, retained messages and Home Assistant devices",
];

const danger = (text, attributes) => el("button", { class: "danger", ...attributes }, text);

/** A button, and the question that it opens. `answers` submit, and Cancel has the focus. */
function asking(text, words, submit, ...answers) {
  const close = () => {
    panel.hidden = true;
    opener.focus();
  };
  const cancel = button("Cancel", close);
  const panel = el(
    "div",
    { class: "panel", hidden: true, onkeydown: ({ key }) => key === "Escape" && close() },
    words,
    form((values) => submit(values).then(close), answers, cancel),
  );
  const opener = button(text, () => {
    panel.hidden = false;
    cancel.focus();
  });
  return { opener, panel };
}

const row = (title, words, ...actions) =>
  el(
    "div",
    { class: "setting" },
    el("div", {}, el("strong", {}, title), words),
    el("div", { class: "tools" }, actions),
  );

function historySetting(page) {
  const [path, getFresh] = [meterPath(page.id, "/history"), freshGetter()];
  const put = async (body) => {
    draw(await post(path, body, "PUT"));
    await page.refresh();
    document.querySelector("#stored button:not([hidden], [hidden] *)")?.focus();
  };
  const words = el("p");
  const on = form(() => put({ enabled: true }), el("button", { class: "primary" }, "Keep history"));
  const off = asking(
    "Stop history…",
    [
      el("p", {}, "No more minutes are recorded, and learning pauses, with any lent plugs."),
      el("p", {}, "Its days, counters and lessons stay. Minutes that you keep show again later."),
    ],
    ({ erase }) => put({ enabled: false, erase: Boolean(erase) }),
    el("button", { class: "primary" }, "Stop, and keep its minutes"),
    danger("Stop, and delete its minutes", { name: "erase", value: "yes" }),
  );
  const erase = asking(
    "Delete its minutes…",
    el("p", {}, "This deletes its minutes, runs and alerts for good. Its days stay."),
    () => put({ enabled: false, erase: true }),
    danger("Delete its minutes"),
  );
  on.hidden = off.opener.hidden = erase.opener.hidden = true;

  function draw({ enabled, first_ts, refusal }) {
    const since = first_ts && page.clock.date(first_ts);
    const state = enabled
      ? `It keeps every minute${since ? `, since ${since}` : " from now on"}.`
      : "This meter keeps no history, which is what charts, runs and learning need.";
    patch(
      words,
      state,
      !enabled && since && ` Its earlier minutes, from ${since}, are still stored.`,
      refusal && el("span", { class: "unsure" }, ` ${sentence(refusal)}.`),
    );
    on.hidden = enabled || Boolean(refusal);
    off.opener.hidden = !enabled || Boolean(refusal);
    erase.opener.hidden = enabled || !since;
  }

  async function update({ server_ts }) {
    const state = await getFresh(path, {}, [page.version, Math.floor(server_ts / 10)]);
    if (state) draw(state);
  }

  const setting = row("Minute history", words, on, off.opener, erase.opener);
  return { element: el("div", {}, setting, off.panel, erase.panel), update };
}

export function storedCard(page) {
  const history = historySetting(page);
  const forgetting = asking(
    "Forget this meter…",
    [
      el("p", {}, el("strong", {}, `Forget ${page.id}? `), "This cannot be undone. It deletes:"),
      el(
        "ul",
        {},
        GOES.map((text) => el("li", {}, text)),
      ),
      el("p", {}, "If it goes on sending, it comes back as a new meter."),
    ],
    page.forget,
    danger("Forget it for good"),
  );
  const forget = row(
    "Delete everything",
    el("p", {}, "For a customer who leaves, or a meter that is gone."),
    forgetting.opener,
  );
  const element = card("stored", "Stored data", [], history.element, forget, forgetting.panel);
  return { element, update: history.update };
}
