// The forms that the Appliances card opens. Each is `(page, close) -> children`.

import { button, el, fill } from "../dom.js";
import { duration, kindName, watts } from "../format.js";
import { applianceField, field, form, primary, teach } from "../teaching.js";

const buttons = (text, close) =>
  el("div", { class: "tools" }, primary(text), button("Cancel", close));

export function kindForm(page, close) {
  const kinds = page.learning.kinds.map((kind) => [kindName(kind), kind]).sort();
  const options = kinds.map(([text, value]) => el("option", { value }, text));
  const rating = el("input", { name: "rating", type: "number", min: 30, max: 50_000 });
  async function submit({ kind, rating }) {
    await teach(page, "kinds", { kinds: rating ? `${kind}=${rating}` : kind });
    close();
  }
  return [
    el("p", {}, "Pick what the home has, again for a second one. Its watts help to tell it apart."),
    form(
      submit,
      field("Kind", el("select", { name: "kind" }, options)),
      field("Watts, if known", rating),
      buttons("Add", close),
    ),
  ];
}

export function switchForm(page, close) {
  const { watch } = page.learning;
  async function submit({ appliance }) {
    await teach(page, "on", { appliance, replace: Boolean(watch) });
    close();
  }
  return [
    el("p", {}, "Press as you switch it on. Leave it on for 2 minutes, and all else as it is."),
    watch && el("p", {}, el("strong", {}, `${watch.appliance} is still being watched. Drop it?`)),
    form(
      submit,
      applianceField(page),
      buttons(watch ? "Drop it, and watch this one" : "I am switching it on", close),
    ),
  ];
}

export function plugForm(page, close) {
  const attributes = { name: "topic", required: true, maxlength: 256, autocapitalize: "none" };
  const topic = el("input", { ...attributes, class: "wide", placeholder: "zigbee2mqtt/plug" });
  const presets = ["", ...page.learning.presets].map((value) =>
    el("option", { value }, value || "Recognise it"),
  );
  async function submit({ appliance, topic, preset }) {
    await teach(page, "lend", { appliance, plug: { topic: topic.trim(), preset: preset || null } });
    close();
  }
  return [
    el("p", {}, "While the plug is there, its watts are the appliance's. After a few days it can move on."),
    form(
      submit,
      applianceField(page),
      field("The plug's MQTT topic", topic),
      field("Preset", el("select", { name: "preset" }, presets)),
      buttons("Lend", close),
    ),
  ];
}

/** Shown while an appliance is switched on, also after the page is opened again. */
export function watchPanel(page) {
  const words = el("p", { role: "status" });
  const off = primary("I am switching it off");
  const cancel = el("button", { name: "cancel", value: "yes" }, "Cancel");
  const submit = ({ cancel }) => teach(page, "off", { cancel: Boolean(cancel) });
  const controls = form(submit, el("div", { class: "tools" }, off, cancel));
  const element = el("div", { class: "panel", hidden: true }, words, controls);

  function show({ watch, now_ts }) {
    element.hidden = !watch;
    if (!watch) return;
    const leftS = watch.until_ts - now_ts;
    off.disabled = leftS > 0;
    fill(
      words,
      el("strong", {}, `Watching ${watch.appliance}. `),
      watch.rise_w >= 30 ? `The load has risen by ${watts(watch.rise_w)}. ` : "No rise yet. ",
      leftS > 0 ? `Leave it on for ${duration(leftS)} more.` : "Press as you switch it off.",
    );
  }

  return { element, show };
}
