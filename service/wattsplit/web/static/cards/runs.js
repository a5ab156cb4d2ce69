// The latest finished runs. Choosing one shows it on the power chart.

import { download, freshGetter, meterPath } from "../api.js";
import { button, card, dot, el, empty, fill, note, table } from "../dom.js";
import { duration, kwh } from "../format.js";

const SHOWN = 9;
const DAYS = 3660;

export function runsCard(page) {
  const getFresh = freshGetter();
  const body = el("div");
  const picker = el("select", { "aria-label": "Appliance", onchange: () => update(page.meter) });
  const chosen = () => ({ days: DAYS, appliance: picker.value || null });
  const save = button("CSV", () => download(meterPath(page.id, "/runs.csv"), chosen()), {
    title: "Download all of these runs",
  });
  let offered, drawn;

  function row({ appliance, start, duration_s, energy_kwh, stage }) {
    const { label, colour } = page.appliance(appliance);
    const margin = Math.max(900, Math.round(duration_s / 2));
    const detail = { start: start - margin, stop: start + duration_s + margin };
    const show = () => page.events.dispatchEvent(new CustomEvent("show-range", { detail }));
    return [
      [dot(colour), label, stage !== "revised" && el("span", { class: "note" }, " *")],
      button(page.clock.moment(start), show, { class: "link" }),
      duration(duration_s),
      kwh(energy_kwh),
    ];
  }

  async function update(meter) {
    const choices = Object.keys(meter.live.appliances).map((name) => [
      name,
      page.appliance(name).label,
    ]);
    if (JSON.stringify(choices) !== offered) {
      offered = JSON.stringify(choices);
      const before = picker.value;
      fill(
        picker,
        [["", "All appliances"], ...choices].map(([value, label]) =>
          el("option", { value }, label),
        ),
      );
      picker.value = choices.some(([name]) => name === before) ? before : "";
    }
    const query = { ...chosen(), limit: SHOWN };
    const data = await getFresh(meterPath(page.id, "/runs"), query, page.version);
    if (!data || JSON.stringify([data, offered]) === drawn) return;
    drawn = JSON.stringify([data, offered]);
    const nothing = empty("No runs yet", "A run is listed once its appliance has stopped.");
    fill(
      body,
      data.runs.length
        ? table(["Appliance", "Started", "For", "Energy"], data.runs.map(row), 2)
        : nothing,
      data.runs.some(({ stage }) => stage !== "revised") && note("* May yet change in hindsight."),
    );
  }

  return { element: card("runs", "Recent runs", [picker, save], body), update };
}
