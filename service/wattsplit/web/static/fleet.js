// The list of meters. The server searches and pages it, so its length does not matter.

import { get } from "./api.js";
import { sourceList } from "./cards/attention.js";
import { isRunning } from "./cards/now.js";
import { button, card, el, empty, fill, table } from "./dom.js";
import { ago, count, number, watts } from "./format.js";
import { applianceStyles, flagWords } from "./names.js";

const PAGE = 50;

export function fleetView(search) {
  const query = { search, has_history: false, offset: 0, limit: PAGE };
  const change = (changes) => {
    Object.assign(query, { offset: 0 }, changes);
    history.replaceState(null, "", `#search=${encodeURIComponent(query.search)}`);
    return refresh();
  };
  const box = el("input", {
    type: "search",
    value: search,
    maxlength: 256,
    placeholder: "Search by id",
    "aria-label": "Search by id",
    oninput: () => change({ search: box.value.trim() }),
  });
  const tick = el("input", {
    type: "checkbox",
    onchange: () => change({ has_history: tick.checked }),
  });
  const [list, position] = [el("div"), el("span", { class: "note" })];
  const previous = button("Previous", () => change({ offset: Math.max(0, query.offset - PAGE) }));
  const next = button("Next", () => change({ offset: query.offset + PAGE }));
  const tools = [el("label", {}, tick, "With history"), box];
  const footer = el("footer", { class: "tools" }, position, previous, next);
  const faulty = sourceList();
  const element = el(
    "div",
    { class: "cards" },
    faulty.element,
    card("fleet", "Meters", tools, list, footer),
  );

  async function refresh() {
    const asked = JSON.stringify(query);
    const { total, meters, sources, server_ts, problem } = await get("meters", query);
    if (asked !== JSON.stringify(query)) return problem;
    faulty.show(sources);
    const focused = list.contains(document.activeElement) && document.activeElement.hash;
    const rows = meters.map((meter) => row(meter, server_ts));
    const nothing = query.search
      ? empty("No meter matches", "Try a part of its id.")
      : empty("No meters yet", "Each one appears with its first reading.");
    fill(list, total ? table(["Meter", "On", "Load", "Updated"], rows, 2) : nothing);
    [...list.querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
    position.textContent = total
      ? `${number(query.offset + 1)}–${number(query.offset + rows.length)} of ${count(total, "meter")}`
      : "";
    previous.disabled = query.offset === 0;
    next.disabled = query.offset + PAGE >= total;
    return problem;
  }

  return { element, refresh };
}

function row(meter, serverTs) {
  const isSilent = meter.health === "silent";
  const style = applianceStyles();
  const running = Object.entries(meter.live.appliances).filter(
    ([, state]) => !isSilent && isRunning(state),
  );
  return [
    [
      el("a", { href: `#meter=${encodeURIComponent(meter.id)}` }, meter.id),
      isSilent && el("span", { class: "badge fair" }, "silent"),
      meter.faults.map(({ fault, text }) =>
        el("span", { class: "badge fair", title: text }, flagWords(fault)[0].toLowerCase()),
      ),
      meter.health === "bad_signal" &&
        !meter.faults.length &&
        el("span", { class: "badge fair" }, "a source fails"),
      meter.has_history && el("span", { class: "badge" }, "history"),
      meter.phase !== "fixed" && el("span", { class: "badge" }, meter.phase),
    ],
    running.map(([name]) => style(meter, name).label).join(", "),
    isSilent || meter.live.flags.includes("left_out") ? "–" : watts(meter.live.load_w),
    el("span", { class: isSilent ? "status stale" : "status" }, ago(serverTs - meter.heard_ts)),
  ];
}
