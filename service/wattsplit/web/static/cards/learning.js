// What the meter has learned: its phase, its appliances, ways to teach it, and what it was taught.

import { get, meterPath } from "../api.js";
import { bar, button, card, el, fill } from "../dom.js";
import { sentence } from "../format.js";
import { place } from "../patch.js";
import { active, announce } from "../teaching.js";
import { applianceTile, dismissedTile } from "./appliance.js";
import { kindForm, plugForm, switchForm, watchPanel } from "./lessons.js";
import { taughtList, upkeep } from "./taught.js";

export function learningCard(page) {
  const panel = el("div", { class: "panel", hidden: true });
  const watching = watchPanel(page);
  const open = (make) => () => {
    fill(
      panel,
      make(page, () => (panel.hidden = true)),
    ).hidden = false;
    panel.querySelector("input, select").focus();
  };
  const tools = [
    button("Add a kind", open(kindForm)),
    button("Mark a run", () => page.events.dispatchEvent(new Event("start-marking"))),
    button("Watch a switch", open(switchForm)),
    button("Lend a plug", open(plugForm)),
  ];
  const phase = el("div", { class: "phase" });
  const [unnamed, named] = [0, 1].map(() => el("div", { class: "tiles" }));
  const [taught, more] = [taughtList(page), upkeep(page)];
  const element = card(
    "learning",
    "Appliances",
    tools,
    phase,
    panel,
    watching.element,
    unnamed,
    named,
    taught.element,
    more.element,
  );
  element.hidden = true;
  const drawn = new Map();
  let answers = 0;

  /** What `make` gave before, unless `data` has changed since and nothing in it is being typed. */
  function kept(key, data, make) {
    const [json, old] = [JSON.stringify(data), drawn.get(key)];
    const isTyping =
      document.activeElement.matches("input, select") && old?.node.contains(document.activeElement);
    if (old?.json === json || isTyping) return old.node;
    const node = make(old?.node);
    if (old?.node.querySelector("details")?.open)
      node.querySelector("details")?.setAttribute("open", "");
    drawn.set(key, { json, node });
    return node;
  }

  function draw(state) {
    answers += 1;
    element.hidden = false;
    for (const tool of tools) tool.hidden = state.phase === "fixed";
    fill(phase, phaseWords(state));
    watching.show(state);
    const labels = active(state).map(({ label }) => label);
    // One that was dismissed here keeps its place, with an undo, so that no other moves into it.
    const isShown = ({ id, state }) =>
      state !== "merged" && (state !== "dismissed" || drawn.has(id));
    const shown = state.phase === "fixed" ? [] : state.appliances.filter(isShown);
    const tile = (each) =>
      kept(each.id, [each, labels], (old) =>
        each.state === "dismissed" ? dismissedTile(page, each, old) : applianceTile(page, each),
      );
    place(unnamed, shown.filter((each) => each.is_unnamed).map(tile));
    place(named, shown.filter((each) => !each.is_unnamed).map(tile));
    taught.show(state);
    more.show(state);
  }

  async function update() {
    const before = answers;
    const state = await get(meterPath(page.id, "/learning"));
    if (before === answers) announce(page, state); // or else a lesson's answer is newer
  }

  page.events.addEventListener("learning", ({ detail }) => draw(detail));
  return { element, update };
}

function phaseWords({ phase, waiting_for, text, progress, history_minutes, needed_minutes }) {
  const share = waiting_for === "history" ? history_minutes / needed_minutes : progress;
  const tone =
    waiting_for === "retry" || waiting_for === "user" ? "fair" : phase === "adapting" ? "good" : "";
  return [
    el("span", { class: `badge ${tone}` }, phase),
    el("span", {}, `${sentence(text)}.`),
    share != null && bar(share, "var(--accent)"),
  ];
}
