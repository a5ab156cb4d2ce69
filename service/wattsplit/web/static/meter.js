// One meter's page. A card is made by `make(page)`, and is {element, update(meter)}.

import { get, meterPath } from "./api.js";
import { attentionCard, pastAlertsCard } from "./cards/attention.js";
import { energyCard } from "./cards/energy.js";
import { learningCard } from "./cards/learning.js";
import { modelCard } from "./cards/model.js";
import { nowCard, suppliesCard } from "./cards/now.js";
import { powerCard } from "./cards/power.js";
import { qualityCard } from "./cards/quality.js";
import { runsCard } from "./cards/runs.js";
import { el, empty, fill } from "./dom.js";
import { ago, clock } from "./format.js";
import { applianceStyles } from "./names.js";

const WITH_HISTORY = [
  attentionCard,
  suppliesCard,
  nowCard,
  powerCard,
  learningCard,
  energyCard,
  runsCard,
  pastAlertsCard,
  qualityCard,
  modelCard,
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
  const styles = applianceStyles();
  const page = {
    id,
    signal, // aborted when the user leaves
    meter: null, // the latest answer of /api/meters/ID
    learning: null, // and of /api/meters/ID/learning
    version: null, // changes when history's answers may
    clock: null,
    events: new EventTarget(), // between cards
    appliance: (name) => styles(page.meter, name),
  };
  let cards;
  document.title = `${id} · wattsplit`;

  async function refresh() {
    const meter = await get(meterPath(id)).catch((error) => {
      status.textContent = status.className = "";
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
    await Promise.all(cards.map(async (card) => card.update(meter)));
    return meter.problem;
  }

  return { element, refresh };
}

function noHistoryCard() {
  const advice = empty(
    "This meter keeps no history",
    "Its figures here are renewed every ten minutes. For charts, energy and runs,",
    "add it to `history.meters` or raise `history.max_meters`.",
  );
  return { element: el("section", { id: "no-history", class: "card" }, advice), update() {} };
}
