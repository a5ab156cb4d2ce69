// The fleet's page. The server filters, sorts and pages the meters, so their number does not matter.

import { address, hashOf } from "../address.js";
import { get } from "../api.js";
import { sourceList } from "../cards/attention.js";
import { button, el, fold } from "../dom.js";
import { count, number } from "../format.js";
import { HAS, HEALTH } from "../names.js";
import { patch } from "../patch.js";
import { healthTiles } from "./filters.js";
import { PAGE, SORTS, listCard } from "./list.js";
import { loadCards } from "./load.js";

/** What the address asks for. Anything else in it is dropped. */
function readAddress() {
  const given = address();
  const valid = (name, isValid) => (isValid(given.get(name) ?? "") ? given.get(name) : null);
  return {
    search: (given.get("search") ?? "").slice(0, 256),
    health: valid("health", (text) => Object.hasOwn(HEALTH, text)),
    has: valid("has", (text) => Object.hasOwn(HAS, text)),
    has_history: valid("has_history", (text) => text === "true"),
    sort: valid("sort", (text) => SORTS.includes(text.replace(/^-/, ""))),
    page: valid("page", (text) => /^[1-9]\d{0,5}$/.test(text)),
    date: valid("date", (text) => /^2\d{3}-\d\d-\d\d$/.test(text) && Date.parse(text)),
  };
}

export function fleetView(signal) {
  const fleet = {
    signal,
    asked: readAddress(),
    /** A step that Back undoes, unless `isSmall`. */
    change(changes, isSmall) {
      Object.assign(fleet.asked, changes);
      const said = Object.entries(fleet.asked).filter(([, value]) => value != null);
      history[isSmall ? "replaceState" : "pushState"]({ top: scrollY }, "", hashOf(said));
      return refresh();
    },
    narrow: (changes, isSmall) => fleet.change({ ...changes, page: null }, isSmall),
  };
  const [tiles, load, list] = [healthTiles(fleet), loadCards(fleet), listCard(fleet)];
  const faulty = sourceList();
  const sources = fold("sources", "Sources that give no readings", faulty.element);
  const size = el("span", { class: "note" });
  const toTiles = () => {
    tiles.element.scrollIntoView();
    tiles.element.querySelector(".poor, .fair")?.focus();
  };
  const verdict = button("", toTiles, { class: "link" });
  const element = el(
    "div",
    {},
    el("div", { class: "title" }, el("h1", {}, "Fleet"), verdict, size),
    el("div", { class: "cards" }, load.elements, tiles.element, list.element, sources),
  );
  sources.hidden = true;
  let [turns, latest] = [0, null];

  /** One that is overtaken ends with the latest, so that whoever awaits it finds the rows drawn. */
  function refresh() {
    return (latest = ask(++turns));
  }

  async function ask(turn) {
    const { page, date, ...filters } = fleet.asked;
    const offset = PAGE * ((page ?? 1) - 1);
    const asking = get("meters", { ...filters, offset, limit: PAGE });
    const [answer] = await Promise.all([asking, load.update()]);
    if (signal.aborted) return;
    if (turn !== turns) return latest;
    if (offset && offset >= answer.total)
      return fleet.change(
        { page: answer.total > PAGE ? Math.ceil(answer.total / PAGE) : null },
        true,
      );
    const { all, ok } = answer.counts;
    const isNarrowed = filters.search || filters.has || filters.has_history;
    patch(size, count(all, isNarrowed ? "matching meter" : "meter"));
    patch(verdict, all > ok && `${number(all - ok)} need${all - ok === 1 ? "s" : ""} attention`);
    verdict.hidden = all === ok;
    tiles.show(answer);
    list.show(answer, offset);
    sources.hidden = !answer.sources.length;
    faulty.show(answer.sources);
    return answer.problem;
  }

  return { element, refresh };
}
