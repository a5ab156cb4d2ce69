// How good the last day's readings were.

import { el, figure, fill, fold, note, prose } from "../dom.js";
import { duration, number, percent } from "../format.js";
import { flagWords } from "../names.js";

const FIELDS = {
  grid_w: "power",
  current_a: "current",
  voltage_v: "voltage",
  reactive_var: "reactive power",
};

export function qualityCard() {
  const body = el("div");

  function update({ quality, live }) {
    const { minutes, expected_minutes, gaps, unidentified_share, flag_minutes, faults } = quality;
    const coverage = expected_minutes ? Math.floor((100 * minutes) / expected_minutes) / 100 : null;
    const sent = Object.keys(FIELDS).filter((name) => live[name] != null);
    const flags = Object.entries(flag_minutes).map(([flag, count]) => {
      const [title, words = faults[flag]] = flagWords(flag);
      return el(
        "li",
        {},
        el("span", {}, title, el("small", {}, prose(words))),
        el("b", {}, duration(count * 60)),
      );
    });
    fill(
      body,
      el(
        "div",
        { class: "figures" },
        figure("Minutes read", percent(coverage)),
        figure("Gaps", number(gaps)),
        figure("Unidentified", percent(unidentified_share)),
      ),
      el("ul", { class: "flags" }, flags),
      note(
        !flags.length && "No minute was flagged. ",
        `The meter sends ${sent.map((name) => FIELDS[name]).join(", ")}.`,
      ),
    );
  }

  return {
    element: fold("quality", "Data quality, last 24 hours", body),
    update,
  };
}
