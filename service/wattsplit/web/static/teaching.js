// What the forms that teach a meter share.

import { meterPath, request } from "./api.js";
import { el } from "./dom.js";
import { sentence } from "./format.js";

/** Sends a lesson. Every card hears the meter's new state as a "learning" event. */
export async function teach(page, action, lesson = {}) {
  const response = await request(
    meterPath(page.id, `/learning/${action}`),
    {},
    {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(lesson),
    },
  );
  announce(page, await response.json());
}

export function announce(page, state) {
  page.learning = state;
  page.events.dispatchEvent(new CustomEvent("learning", { detail: state }));
}

/** `submit(values)` takes the named fields and the pressed button's. A refusal shows below. */
export function form(submit, ...children) {
  const refusal = el("p", { class: "refusal", role: "alert" });
  async function onsubmit(event) {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(event.target, event.submitter));
    refusal.textContent = "";
    try {
      await submit(values);
    } catch (error) {
      refusal.textContent = sentence(error.message);
    }
  }
  return el("form", { class: "lesson", onsubmit }, children, refusal);
}

export const field = (title, control) => el("label", {}, el("small", {}, title), control);

export const primary = (text, attributes) =>
  el("button", { class: "primary", ...attributes }, text);

export const active = (state) =>
  state.appliances.filter(({ state }) => state !== "dismissed" && state !== "merged");

let lists = 0;

/** A name to type, with the known appliances on offer. */
export function applianceField(page) {
  const id = `appliances-${lists++}`;
  const options = active(page.learning).map(({ label }) => el("option", { value: label }));
  const attributes = { name: "appliance", required: true, maxlength: 60, autocomplete: "off" };
  const input = el("input", { ...attributes, list: id, placeholder: "New or known name" });
  return [field("Appliance", input), el("datalist", { id }, options)];
}
