// The model, and how well it found each appliance on days held out of its training.

import { dot, el, empty, fill, fold, note, table } from "../dom.js";
import { duration, number, percent, sentence } from "../format.js";

export function modelCard(page) {
  const [body, name] = [el("div"), note()];
  let drawn;

  function update({ model }) {
    if (JSON.stringify(model) === drawn) return;
    drawn = JSON.stringify(model);
    name.textContent = model ? `${model.origin} · ${model.engine} · ${model.id}` : "";
    if (!model || !Object.keys(model.labels).length) {
      fill(body, empty("No model", "Its file cannot be used: see the service's log."));
      return;
    }
    if (model.origin === "built-in") {
      fill(
        body,
        empty(
          "A built-in guess",
          "This model was trained on simulated homes, and knows nothing of yours.",
          "A meter that keeps history fits it to the home within days.",
        ),
      );
      return;
    }
    const { scores, minutes, last_ts, labels = {} } = model.info;
    const trained =
      minutes && `Trained on ${duration(minutes * 60)}, up to ${page.clock.date(last_ts)}. `;
    if (model.origin === "fitted") {
      const how = "It learned from this home's revised past, and from what you have taught it.";
      fill(body, empty("Fitted to this home", how), note(trained));
      return;
    }
    if (!scores) {
      fill(body, note(trained), empty("No scores", "Get them with `wattsplit evaluate`."));
      return;
    }
    const row = ([appliance, { verdict, reason, f1, error }]) => {
      const { label, colour } = page.appliance(appliance);
      const isGuessed = (labels[appliance]?.source ?? "measured") !== "measured";
      const remarks = [
        reason.replace(/(?<=^too like ).+(?=: \d)/, (twin) => page.appliance(twin).label),
        isGuessed && labels[appliance].note,
        isGuessed && "scored against the model's own labels, not a sub-meter",
      ];
      return [
        [dot(colour), label, remarks.map((remark) => remark && el("small", {}, sentence(remark)))],
        el("span", { class: `badge ${verdict}` }, verdict),
        f1 == null ? "–" : number(f1, 2),
        percent(error),
      ];
    };
    fill(
      body,
      table(["Appliance", "Found", "F1", "Error"], Object.entries(scores.appliances).map(row), 2),
      note(
        trained,
        scores.error != null &&
          `Error is misassigned energy on held-out days: ${percent(scores.error)} in all.`,
      ),
    );
  }

  return { element: fold("model", "Model", body, name), update };
}
