// One meter's page. A card is made by `make(page)`, and is {element, update(meter)}.

import { hashOf } from "./address.js";
import { get, meterPath, post } from "./api.js";
import { attentionCard, pastAlertsCard } from "./cards/attention.js";
import { energyCard } from "./cards/energy.js";
import { importCard } from "./cards/importing.js";
import { judgementsCard } from "./cards/judgements.js";
import { learningCard } from "./cards/learning.js";
import { modelCard } from "./cards/model.js";
import { nowCard, suppliesCard } from "./cards/now.js";
import { powerCard } from "./cards/power.js";
import { qualityCard } from "./cards/quality.js";
import { runsCard } from "./cards/runs.js";
import { storedCard } from "./cards/stored.js";
import { weekCard } from "./cards/week.js";
import { el, empty, fill } from "./dom.js";
import { ago, clock, sentence } from "./format.js";
import { HEALTH, applianceStyles } from "./names.js";
import { patch } from "./patch.js";

const WITH_HISTORY = [
  attentionCard,
  suppliesCard,
  nowCard,
  powerCard,
  energyCard,
  weekCard,
  runsCard,
  learningCard,
  judgementsCard,
  pastAlertsCard,
  qualityCard,
  modelCard,
  importCard,
  storedCard,
];
const WITHOUT_HISTORY = [
  attentionCard,
  suppliesCard,
  nowCard,
  energyCard,
  judgementsCard,
  storedCard,
  modelCard,
];
const DAYS_ALONE = [attentionCard, energyCard, judgementsCard, storedCard]; // as in a cluster
const NEVER_HEARD = [attentionCard, storedCard];
// No id is like this, and in a URL's path it would name something else.
const NO_ID = /^\.|\/|.{65}/s;

function cardsFor({ live, date, has_history }) {
  if (!live) return date ? DAYS_ALONE : NEVER_HEARD;
  return has_history ? WITH_HISTORY : WITHOUT_HISTORY;
}

export function meterView(id, signal) {
  const [status, when] = [el("span"), el("span", { class: "note" })];
  const grid = el("div", { class: "cards" });
  const content = [el("div", { class: "title" }, el("h1", {}, id), status, when), grid];
  const [element, styles] = [el("div"), applianceStyles()];
  const page = {
    id,
    signal, // aborted when the user leaves, or the cards are replaced
    meter: null, // the latest answer of /api/meters/ID
    learning: null, // and of /api/meters/ID/learning
    version: null, // changes when history's answers may
    clock: null,
    events: null, // between cards
    refresh,
    renew: () => Promise.all(cards.map(async (card) => card.update(page.meter))),
    appliance: (name) => styles(page.meter, name),
    forget,
  };
  let cards, layout, zone, replacing, isForgotten, failure;
  let latest = Promise.resolve();
  document.title = `${id} · wattsplit`;

  function say(title, ...advice) {
    const link = el("a", { href: hashOf({ search: "" }) }, "See all meters");
    const words = empty(title, ...advice);
    patch(element, el("section", { class: "card narrow", role: "status" }, words, link));
    layout = null;
  }

  /** The meter leaves the API before it is all deleted, so the page stands until the answer. */
  async function forget() {
    isForgotten = true;
    const { notes } = await post(meterPath(id), {}, "DELETE").catch((error) => {
      isForgotten = false;
      failure = sentence(error.message);
      throw error;
    });
    say(`${id} is forgotten`, "All that was stored about it is deleted.", ...notes.map(sentence));
  }

  function build(meter) {
    replacing?.abort();
    replacing = new AbortController();
    page.signal = AbortSignal.any([signal, replacing.signal]);
    page.events = new EventTarget();
    page.clock = clock(meter.time_zone);
    [layout, zone] = [cardsFor(meter), meter.time_zone];
    cards = layout.map((make) => make(page));
    grid.classList.toggle("daily", !meter.has_history);
    const elements = cards.map((card) => card.element);
    fill(grid, elements);
    if (!grid.isConnected) fill(element, content);
  }

  /** One at a time, so that whoever awaits it finds the cards drawn. */
  function refresh() {
    return (latest = latest.then(ask, ask));
  }

  async function ask() {
    const unlessUnknown = (error) => (error.status === 404 ? null : Promise.reject(error));
    if (isForgotten) return;
    const meter = !NO_ID.test(id) && (await get(meterPath(id)).catch(unlessUnknown));
    if (isForgotten) return;
    if (!meter) {
      const shown = id.length > 64 ? `${id.slice(0, 64)}…` : id;
      const cause = failure ?? "It was never heard, or it has been forgotten.";
      return say(`There is no meter “${shown}”`, cause);
    }
    const { live, health, time_zone } = (page.meter = meter);
    page.version = [
      meter.edition,
      meter.date,
      health,
      meter.tariff,
      meter.model?.id,
      meter.model?.labels,
      meter.labels,
      Object.keys(live?.appliances ?? {}),
    ];
    if (cardsFor(meter) !== layout || time_zone !== zone) build(meter);
    status.className = `status ${HEALTH[health].tone || (meter.problem ? "fair" : "")}`;
    patch(status, statusWords(meter));
    patch(when, live && `${page.clock.date(live.ts)}, ${page.clock.time(live.ts)} (${time_zone})`);
    await page.renew();
    return meter.problem;
  }

  return { element, refresh };
}

function statusWords({ health, server_ts, heard_ts }) {
  const [{ label }, age] = [HEALTH[health], ago(server_ts - heard_ts)];
  if (!heard_ts) return "No reading yet";
  if (health === "ok") return `Updated ${age}`;
  return `${label}, ${health === "silent" ? "last heard" : "updated"} ${age}`;
}
