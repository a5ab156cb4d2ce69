// What the forms that teach a meter share.

import { meterPath, request } from "./api.js";
import { el } from "./dom.js";
import { sentence } from "./format.js";

const TIMEOUT_MS = 60_000;
const SETTLE_MS = 600; // a double click's second half must not hit what has moved under it

/** Sends a lesson. Every card hears the meter's new state as a "learning" event. */
export async function teach(page, action, lesson = {}) {
  const options = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(lesson),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  };
  const state = await request(meterPath(page.id, `/learning/${action}`), {}, options)
    .then((response) => response.json())
    .catch((error) => {
      if (error.status) throw error;
      throw new Error("that failed, as the service does not answer. Press again when it is back.");
    });
  announce(page, state);
}

export function announce(page, state) {
  page.learning = state;
  page.events.dispatchEvent(new CustomEvent("learning", { detail: state }));
}

/** `submit(values)` takes the named fields and the pressed button's. A refusal shows below. */
export function form(submit, ...children) {
  const refusal = el("p", { class: "refusal", role: "alert" });
  let isSending = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (isSending) return;
    const values = Object.fromEntries(new FormData(event.target, event.submitter));
    const card = event.target.closest(".card");
    [isSending, refusal.textContent] = [true, ""];
    card.classList.add("sending");
    try {
      await submit(values);
    } catch (error) {
      refusal.textContent = sentence(error.message);
    }
    isSending = false;
    setTimeout(() => card.classList.remove("sending"), SETTLE_MS);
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
