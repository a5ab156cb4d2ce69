// Below the appliances: the list of what was taught, each line with its undo; and the upkeep.

import { button, el, fill } from "../dom.js";
import { number, sentence } from "../format.js";
import { form, primary, teach } from "../teaching.js";
import { showSpan } from "./appliance.js";

const row = (words, ...actions) => el("li", {}, el("span", {}, words), actions);

/** Fills `element` with `make()` only when `data` is new, so that the focus and a refusal stay. */
function whenChanged(element) {
  let drawn;
  return (data, make) => {
    if (drawn !== (drawn = JSON.stringify(data))) fill(element, make());
  };
}

export function taughtList(page) {
  const [summary, list] = [el("summary"), el("ul")];
  const element = el("details", { class: "more taught" }, summary, list);
  const redraw = whenChanged(list);
  const undone = new Map(); // here, so they keep their places

  function line({ id, ts, text, span }) {
    if (undone.has(id)) return row(el("s", {}, text), el("small", { role: "status" }, "Undone"));
    const show = span && button("Show", () => showSpan(page, span), { class: "link" });
    const undo = el("button", { "aria-label": `Undo: ${text}` }, "Undo");
    const words = [text, el("small", {}, ts && `Taught ${page.clock.moment(ts)} `, show)];
    const undoing = () => teach(page, "undo", { lesson: id });
    return el("li", {}, form(undoing, el("span", {}, words), undo));
  }

  function show({ lessons = [], undone: gone }) {
    if (gone) element.open = true; // the answer to a lesson
    for (const each of gone ?? []) undone.set(each.id, each);
    const lines = [...lessons, ...undone.values()].sort((a, b) => b.id - a.id);
    element.hidden = !lines.length;
    summary.textContent = `What you taught it (${lessons.length})`;
    redraw([lines, undone.size], () => lines.map(line));
  }

  return { element, show };
}

export function upkeep(page) {
  const last = el("span");
  const redraw = whenChanged(last);
  const reviewing = form(() => teach(page, "review"), last, el("button", {}, "Review now"));
  const ask = button("Start afresh…", () => (question.hidden = false));
  const moving = row(
    ["Moved house?", el("small", {}, "Have it forget this home's appliances, and learn the new.")],
    ask,
  );
  const question = el(
    "div",
    { class: "panel", hidden: true },
    el("p", {}, "This forgets every lesson and all that was learned, and cannot be undone."),
    el("small", {}, "History and the kWh counters stay."),
    form(
      () => teach(page, "fresh-start").then(() => (question.hidden = true)),
      primary("Forget, and start afresh"),
      button("Cancel", () => (question.hidden = true)),
    ),
  );
  const element = el(
    "details",
    { class: "more" },
    el("summary", {}, "Reviews and a fresh start"),
    el("ul", {}, el("li", {}, reviewing), moving),
    question,
  );

  function show({ phase, review, drift, next_review_ts }) {
    element.hidden = phase === "fixed" && !review;
    moving.hidden = reviewing.querySelector("button").hidden = phase === "fixed";
    redraw([review, drift, next_review_ts], () =>
      review ? reviewWords(page, review, drift, next_review_ts) : "No review yet",
    );
  }

  return { element, show };
}

const reviewWords = (page, { ts, reason }, drift, nextTs) => [
  `Last review, ${page.clock.moment(ts)}`,
  el(
    "small",
    {},
    `${sentence(reason)}.`,
    drift != null && ` Drift is ${number(100 * drift, 1)}%.`,
    nextTs && ` Next at ${page.clock.moment(nextTs)}.`,
  ),
];
