// One meter's page. A card is made by `make(page)`, and is {element, update(meter)}.

import { get, meterPath } from "./api.js";
import { attentionCard, pastAlertsCard, sourceList } from "./cards/attention.js";
import { energyCard } from "./cards/energy.js";
import { importCard } from "./cards/importing.js";
import { learningCard } from "./cards/learning.js";
import { modelCard } from "./cards/model.js";
import { nowCard, suppliesCard } from "./cards/now.js";
import { powerCard } from "./cards/power.js";
import { qualityCard } from "./cards/quality.js";
import { runsCard } from "./cards/runs.js";
import { weekCard } from "./cards/week.js";
import { el, empty, fill } from "./dom.js";
import { ago, clock } from "./format.js";
import { applianceStyles } from "./names.js";

const WITH_HISTORY = [
  attentionCard,
  suppliesCard,
  nowCard,
  powerCard,
  energyCard,
  weekCard,
  runsCard,
  learningCard,
  pastAlertsCard,
  qualityCard,
  modelCard,
  importCard,
];
const WITHOUT_HISTORY = [attentionCard, suppliesCard, nowCard, noHistoryCard, modelCard];

export function meterView(id, signal) {
  const [status, when, grid] = [
    el("span"),
    el("span", { class: "note" }),
    el("div", { class: "cards" }),
  ];
  const element = el(
    "div",
    {},
    el("div", { class: "title" }, el("h1", {}, id), status, when),
    grid,
  );
  const [styles, faulty] = [applianceStyles(), sourceList()];
  const page = {
    id,
    signal, // aborted when the user leaves
    meter: null, // the latest answer of /api/meters/ID
    learning: null, // and of /api/meters/ID/learning
    version: null, // changes when history's answers may
    clock: null,
    events: new EventTarget(), // between cards
    renew: () => Promise.all(cards.map(async (card) => card.update(page.meter))),
    appliance: (name) => styles(page.meter, name),
  };
  let cards;
  document.title = `${id} · wattsplit`;

  async function showUnheard() {
    const { sources } = await get("meters", { search: id, limit: 1 });
    faulty.show(sources.filter(({ meter }) => meter === id));
    if (!faulty.element.isConnected) fill(grid, faulty.element);
    page.meter = null;
  }

  async function refresh() {
    const meter = await get(meterPath(id)).catch(async (error) => {
      status.textContent = status.className = "";
      if (error.status === 404) await showUnheard();
      throw error;
    });
    const isNew = ["has_history", "time_zone"].some((key) => meter[key] !== page.meter?.[key]);
    const names = Object.keys(meter.live.appliances);
    page.meter = meter;
    page.version = [
      meter.edition,
      meter.health,
      meter.tariff,
      meter.model?.id,
      meter.model?.labels,
      meter.labels,
      names,
    ];
    if (isNew) {
      page.clock = clock(meter.time_zone);
      cards = (meter.has_history ? WITH_HISTORY : WITHOUT_HISTORY).map((make) => make(page));
      fill(
        grid,
        cards.map((card) => card.element),
      );
    }
    const age = ago(meter.server_ts - meter.heard_ts);
    status.className = meter.health === "ok" && !meter.problem ? "status" : "status stale";
    status.textContent = `${meter.health === "silent" ? "Silent, last heard" : "Updated"} ${age}`;
    when.textContent = `${page.clock.date(meter.live.ts)}, ${page.clock.time(meter.live.ts)} (${meter.time_zone})`;
    await page.renew();
    return meter.problem;
  }

  return { element, refresh };
}

function noHistoryCard() {
  const advice = empty(
    "This meter keeps no history",
    "Its watts here are renewed every ten minutes. For charts, energy and runs,",
    "add it to `history.meters` or raise `history.max_meters`.",
  );
  return { element: el("section", { id: "no-history", class: "card" }, advice), update() {} };
}
