// Picks the view from the address, and keeps it fresh. A view is {element, refresh()}.

import { address, hashOf, keepPlace, returnToPlace } from "./address.js";
import { forgetToken, get, hasToken, offerToken, saveToken } from "./api.js";
import { sourceList } from "./cards/attention.js";
import { importCard } from "./cards/importing.js";
import { el, empty, fill, note } from "./dom.js";
import { fleetView } from "./fleet/view.js";
import { sentence } from "./format.js";
import { meterView } from "./meter.js";
import { followTheme } from "./theme.js";

const REFRESH_MS = 2000;
const main = document.querySelector("main");
const banner = document.getElementById("problem");
const signOut = document.getElementById("sign-out");
const toFleet = document.getElementById("to-fleet");
let view, leaving, timer;

async function show(makeView) {
  leaving?.abort();
  clearTimeout(timer); // or the old view's next refresh would overtake the new one's first
  leaving = new AbortController();
  document.title = "wattsplit";
  const [shown, arrive] = [(view = makeView(leaving.signal)), returnToPlace()];
  fill(main, view.element);
  scrollTo(0, 0);
  showProblem(null);
  signOut.hidden = !hasToken() || makeView === tokenView;
  await refresh();
  if (view === shown) arrive();
}

/** A view's `refresh` may give a problem to show. A view without one is left alone. */
async function refresh() {
  const asked = view;
  let problem, isLost;
  try {
    problem = await asked.refresh?.();
    // A household with one meter has no use for the fleet's page.
    if (asked.refresh && toFleet.hidden)
      toFleet.hidden = (await get("meters", { limit: 1 })).total < 2;
  } catch (error) {
    if (error.status === 401 && asked === view) return show(tokenView);
    isLost = !error.status || error.status >= 500;
    problem = isLost ? `${error.message}. What is shown may be old. Trying again…` : error.message;
  }
  if (asked !== view) return;
  showProblem(problem);
  main.classList.toggle("old", Boolean(isLost));
  clearTimeout(timer);
  timer = setTimeout(() => document.hidden || refresh(), REFRESH_MS);
}

function showProblem(problem) {
  banner.hidden = !problem;
  banner.textContent = sentence(problem ?? "");
}

async function route() {
  const asked = address();
  if (asked.has("token")) {
    const token = asked.get("token");
    asked.delete("token");
    history.replaceState(null, "", asked.size ? hashOf(asked) : location.pathname);
    await offerToken(token);
  }
  if (asked.get("meter")) show((signal) => meterView(asked.get("meter"), signal));
  else show(asked.size && !asked.has("meter") ? fleetView : startView);
}

/** Waits for the first meter. One meter opens at once, and several open the list. */
function startView(signal) {
  const importing = importCard({ signal });
  const [faulty, element] = [sourceList(), el("div")];
  const advice = empty(
    "Waiting for the first reading",
    'Publish `{"power_w": 350}` on `wattsplit/home/reading`, or run `wattsplit init`',
    "to find the meters on your broker. This page opens by itself.",
  );
  return {
    element,
    async refresh() {
      const { total, meters, sources, problem } = await get("meters", { limit: 1 });
      const isWaiting = total < 2 && !meters[0]?.heard_ts;
      if (!element.isConnected) return;
      faulty.show(sources);
      if (total > 1) show(fleetView);
      else if (!isWaiting) show((signal) => meterView(meters[0].id, signal));
      else if (!advice.isConnected)
        fill(
          element,
          faulty.element,
          el("section", { class: "card narrow" }, advice),
          importing.element,
        );
      if (isWaiting) await importing.update();
      return problem;
    },
  };
}

function tokenView() {
  const input = el("input", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    "aria-label": "Token",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    saveToken(input.value);
    route();
  };
  const element = el(
    "form",
    { class: "card narrow", onsubmit },
    empty(
      "This page needs its token",
      "It is `http.token` in the configuration, or in the file that `http.token_file` names.",
    ),
    el("div", { class: "tools" }, input, el("button", { class: "primary" }, "Open")),
    hasToken() && note("That token was not accepted."),
  );
  return { element };
}

keepPlace();
followTheme(document.getElementById("theme"));
signOut.addEventListener("click", () => {
  forgetToken();
  route();
});
addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => showProblem(event.reason.message));
document.addEventListener("visibilitychange", () => document.hidden || refresh());
route();
