// The list of meters, a page at a time.

import { meterHash } from "../address.js";
import { isRunning } from "../cards/now.js";
import { button, card, el, empty } from "../dom.js";
import { ago, count, kwh, number, percent, watts } from "../format.js";
import { HAS, HEALTH, applianceStyles } from "../names.js";
import { isSelected, patch, place } from "../patch.js";
import { hasChips } from "./filters.js";

export const PAGE = 50;
const AIMING_MS = 3000; // after the pointer has moved over the rows, they keep their order

// The heading, and the sort that a first click gives.
const COLUMNS = [
  ["Meter", "id"],
  ["Health", "health"],
  ["Has"],
  ["Load", "-load"],
  ["Last day", "-day_kwh"],
  ["Always on", "-always_on"],
  ["Peak", "-peak"],
  ["Heard", "heard"],
];
const unsigned = (sort) => sort.replace(/^-/, "");
const reversed = (sort) => (sort.startsWith("-") ? unsigned(sort) : `-${sort}`);
export const SORTS = COLUMNS.flatMap(([, sort]) => (sort ? unsigned(sort) : []));

export function listCard(fleet) {
  const box = el("input", {
    type: "search",
    value: fleet.asked.search,
    maxlength: 256,
    placeholder: "Search by id",
    "aria-label": "Search by id",
    oninput: () => fleet.narrow({ search: box.value.trim() }, true),
  });
  const tick = el("input", {
    type: "checkbox",
    checked: fleet.asked.has_history,
    onchange: () => fleet.narrow({ has_history: tick.checked || null }),
  });
  const [chips, head, body] = [hasChips(fleet), headings(fleet), steadyRows(fleet.signal)];
  const table = el("table", {}, el("thead", {}, head.element), body.element);
  const [nothing, position] = [el("div"), el("span", { class: "note" })];
  const turn = (by) => async () => {
    const page = +(fleet.asked.page ?? 1) + by;
    await fleet.change({ page: page > 1 ? page : null });
    element.scrollIntoView();
    body.element.querySelector("a")?.focus({ preventScroll: true });
  };
  const [previous, next] = [button("Previous", turn(-1)), button("Next", turn(1))];
  const footer = el("footer", { class: "tools" }, position, previous, next);
  const tools = [el("label", {}, tick, "With history"), box];
  const element = card("fleet", "Meters", tools, chips.element, table, nothing, footer);

  function show(answer, offset) {
    const { total, meters, server_ts } = answer;
    chips.show(answer);
    head.show();
    const rows = new Map(meters.map((meter) => [meter.id, cells(meter, server_ts)]));
    body.show(rows, JSON.stringify(fleet.asked));
    table.hidden = footer.hidden = !body.element.children.length;
    patch(nothing, table.hidden && noMeters(fleet.asked));
    const range = `${number(offset + 1)}–${number(offset + meters.length)}`;
    patch(position, total && `${range} of ${count(total, "meter")}`);
    previous.disabled = offset === 0;
    next.disabled = offset + PAGE >= total;
    previous.hidden = next.hidden = total <= PAGE;
  }

  return { element, show };
}

function noMeters({ search, health, has, has_history }) {
  const filters = [
    search && `“${search}” in its id`,
    HEALTH[health]?.label,
    HAS[has],
    has_history && "With history",
  ].filter(Boolean);
  return filters.length
    ? empty("No meter matches", filters.join(" · "))
    : empty("No meters yet", "Each one appears with its first reading.");
}

function headings(fleet) {
  const current = () => fleet.asked.sort ?? "id";
  const isSorting = (sort) => unsigned(current()) === unsigned(sort);
  const heading = ([text, first]) => {
    const sort = () => fleet.narrow({ sort: isSorting(first) ? reversed(current()) : first });
    return el("th", { scope: "col" }, first ? button(text, sort, { class: "link" }) : text);
  };
  const element = el("tr", {}, COLUMNS.map(heading));
  const show = () =>
    COLUMNS.forEach(([, sort], i) => {
      const way = current().startsWith("-") ? "descending" : "ascending";
      element.children[i].ariaSort = sort && isSorting(sort) ? way : null;
    });
  return { element, show };
}

/** Rows that do not move or go while the user aims at them, presses one or has text selected. */
function steadyRows(signal) {
  const element = el("tbody");
  let [rows, isPressed, aimedMs, answered] = [new Map(), false, -Infinity, null];
  const on = (target, type, handle) => target.addEventListener(type, handle, { signal });
  on(element, "pointerdown", () => ([isPressed, aimedMs] = [true, performance.now()]));
  on(element, "pointermove", () => (aimedMs = performance.now()));
  for (const type of ["pointerup", "pointercancel"]) on(window, type, () => (isPressed = false));

  /** `fresh` are each meter's cells. A new `question` is the user's, and is answered at once. */
  function show(fresh, question) {
    const isBusy = isPressed || performance.now() - aimedMs < AIMING_MS || isSelected(element);
    if (question !== answered || !isBusy) {
      rows = new Map([...fresh.keys()].map((id) => [id, rows.get(id) ?? el("tr")]));
      place(element, [...rows.values()]);
    }
    answered = question;
    for (const [id, row] of rows) if (fresh.has(id)) patch(row, fresh.get(id));
  }

  return { element, show };
}

function cells(meter, serverTs) {
  const { id, live, health, cause, has } = meter;
  const isKnown = live && health !== "silent" && !live.flags.includes("left_out");
  const style = applianceStyles();
  const running = Object.entries(isKnown ? live.appliances : {})
    .filter(([, state]) => isRunning(state))
    .map(([name]) => style(meter, name).label)
    .join(", ");
  const owned = Object.entries(has).filter(([, { answer }]) => answer === "yes");
  const badge = ([kind, { confidence, is_registered }]) => {
    const label = HAS[is_registered === false ? "unregistered_pv" : kind];
    return el("span", { class: "badge", title: `${percent(confidence)} likely` }, label);
  };
  return [
    [
      el("a", { href: meterHash(id) }, id),
      meter.has_history && el("span", { class: "badge" }, "history"),
      el("small", { title: running && `On now: ${running}` }, running),
    ],
    [
      el("span", { class: `status ${HEALTH[health].tone}` }, HEALTH[health].label),
      cause && el("small", {}, cause.replaceAll("`", "")),
    ],
    owned.map(badge),
    isKnown ? watts(live.load_w) : "–",
    meter.day_kwh == null ? "–" : kwh(meter.day_kwh),
    watts(meter.always_on_w),
    watts(meter.peak_w),
    meter.heard_ts ? ago(serverTs - meter.heard_ts) : "never",
  ].map((cell, i) => el("td", { "data-label": COLUMNS[i][0] }, cell));
}
