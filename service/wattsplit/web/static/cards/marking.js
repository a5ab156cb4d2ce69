// Marking a run, in the power card. While it is open, a drag on the chart marks and does not zoom.

import { button, el, fill } from "../dom.js";
import { applianceField, field, form, primary, teach } from "../teaching.js";

/** `redraw` is called when `band`, the marked [start, stop] or null, has changed. */
export function marker(page, redraw) {
  const element = el("div", { class: "panel", hidden: true });
  const [from, to] = [0, 1].map(() => el("input", { type: "datetime-local", required: true }));
  const style = { timeZone: page.meter.time_zone, dateStyle: "short", timeStyle: "short" };
  const local = (ts) => new Date(ts * 1000).toLocaleString("sv-SE", style).replace(" ", "T");
  const self = { element, band: null, take };

  function setBand(band) {
    self.band = band;
    [from.value, to.value] = band ? band.map(local) : ["", ""];
    redraw();
  }

  function close() {
    element.hidden = true;
    setBand(null);
  }

  async function submit({ appliance, off }) {
    // Unless it was retyped, the exact time: a local one may come twice when the clocks change.
    const [start, stop] = [from, to].map(({ value }, i) =>
      self.band && value === local(self.band[i]) ? self.band[i] : value,
    );
    await teach(page, "mark", { appliance, start, stop, off: Boolean(off) });
    close();
  }

  /** Says whether the drag was taken. */
  function take(start, stop) {
    if (!element.hidden) setBand([Math.floor(start / 60) * 60, Math.ceil(stop / 60) * 60]);
    return !element.hidden;
  }

  page.events.addEventListener("start-marking", () => {
    fill(
      element,
      el("p", {}, "Drag on the chart across one whole run, or type its times."),
      form(
        submit,
        applianceField(page),
        field("From", from),
        field("To", to),
        el(
          "div",
          { class: "tools" },
          primary("It ran then"),
          el("button", { name: "off", value: "yes" }, "It was off"),
          button("Cancel", close),
        ),
      ),
    );
    element.hidden = false;
    element.closest(".card").scrollIntoView(); // the chart is above the form
  });
  return self;
}
