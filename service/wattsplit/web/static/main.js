// Picks the view from the address, and keeps it fresh. A view is {element, refresh()}.

import { forgetToken, get, hasToken, offerToken, saveToken } from "./api.js";
import { sourceList } from "./cards/attention.js";
import { importCard } from "./cards/importing.js";
import { el, empty, fill, note } from "./dom.js";
import { fleetView } from "./fleet.js";
import { sentence } from "./format.js";
import { meterView } from "./meter.js";
import { followTheme } from "./theme.js";

const REFRESH_MS = 2000;
const main = document.querySelector("main");
const banner = document.getElementById("problem");
const signOut = document.getElementById("sign-out");
let view, leaving, timer;

function show(makeView) {
  leaving?.abort();
  leaving = new AbortController();
  document.title = "wattsplit";
  view = makeView(leaving.signal);
  fill(main, view.element);
  signOut.hidden = !hasToken() || makeView === tokenView;
  refresh();
}

/** A view's `refresh` may give a problem to show. A view without one is left alone. */
async function refresh() {
  const asked = view;
  let problem, isLost;
  try {
    problem = await asked.refresh?.();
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
  const address = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  if (address.has("token")) {
    const token = address.get("token");
    address.delete("token");
    const rest = `${address}`.replaceAll("+", "%20");
    history.replaceState(null, "", rest ? `#${rest}` : location.pathname);
    await offerToken(token);
  }
  if (address.get("meter")) show((signal) => meterView(address.get("meter"), signal));
  else if (address.has("search")) show(() => fleetView(address.get("search")));
  else show(startView);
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
      if (!element.isConnected) return;
      faulty.show(sources);
      const isFleet = total > 1 || (total && sources.some(({ meter }) => meter !== meters[0].id));
      if (isFleet) show(() => fleetView(""));
      else if (total) show((signal) => meterView(meters[0].id, signal));
      else if (!advice.isConnected)
        fill(
          element,
          faulty.element,
          el("section", { class: "card narrow" }, advice),
          importing.element,
        );
      if (!total) await importing.update();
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

followTheme(document.getElementById("theme"));
signOut.addEventListener("click", () => {
  forgetToken();
  route();
});
addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => showProblem(event.reason.message));
document.addEventListener("visibilitychange", () => document.hidden || refresh());
route();
