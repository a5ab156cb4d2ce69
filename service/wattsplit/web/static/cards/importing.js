// Past readings from files. The service holds the state, so a reload or another page goes on with it.

import { get, post } from "../api.js";
import { bar, button, drawer, el, figure, fold, note } from "../dom.js";
import { clock, count, duration, kindName, kwh, sentence } from "../format.js";
import { field, form, primary } from "../teaching.js";
import { questions, readAnswers, withoutFlags } from "./import-questions.js";

const POLL_MS = 400; // while it works
const WORKING = { receiving: "Sending", reading: "Reading and splitting", storing: "Storing" };
const ROLES = { power_w: "Grid", pv_w: "Solar", wind_w: "Wind", battery_w: "Battery" };

/** `id` is the meter's. Without one, as before the first reading, the user names it. */
export function importCard({ id, signal }) {
  const [body, refusal] = [el("div"), el("p", { class: "refusal", role: "alert" })];
  const element = fold("import", "Import past readings", body, refusal);
  const draw = drawer(body);
  const name = el("input", { required: true, maxlength: 64, autocomplete: "off" });
  let job, answers, timer;
  let turn = 0; // an answer that a deed has overtaken is stale

  function show(state) {
    const isOurs = state.state !== "idle" && (!id || state.meter === id);
    if (isOurs && state.id !== job?.id) [element.open, answers] = [true, {}];
    job = isOurs ? state : null;
    clearTimeout(timer);
    if (job?.state in WORKING && !signal.aborted) timer = setTimeout(update, POLL_MS);
    name.value ||= state.usual_meter;
    draw([job, turn], () => (job ? (views[job.state] ?? working)() : chooser()));
  }

  async function act(action, details) {
    const state = await post(
      `import/${action}`,
      details instanceof Blob ? details : { id: job?.id, ...details },
    );
    turn++;
    refusal.textContent = "";
    show(state);
    return state;
  }

  async function send(files) {
    if (!files.length) return;
    element.open = true;
    element.scrollIntoView({ block: "nearest" });
    let sent;
    try {
      const listed = files.map(({ name, size }) => ({ name, size }));
      sent = await act("begin", { id: undefined, meter: id ?? name.value.trim(), files: listed });
      for (const [number, file] of files.entries())
        for (let at = 0; at < file.size; at += sent.part_bytes)
          await act(`part/${sent.id}/${number}/${at}`, file.slice(at, at + sent.part_bytes));
      await act("read");
    } catch (error) {
      if (sent && sent.id !== job?.id) return; // it was cancelled
      if (sent) await act("cancel").catch(() => {});
      refusal.textContent = sentence(
        error.status ? error.message : "the files did not arrive: choose them again",
      );
    }
  }

  const end = (text) =>
    button(text, () =>
      act("cancel").catch((error) => (refusal.textContent = sentence(error.message))),
    );

  function chooser() {
    const input = el("input", {
      type: "file",
      multiple: true,
      onchange() {
        send([...input.files]);
        input.value = "";
      },
    });
    return [
      el("label", { class: "drop" }, input, el("b", {}, "Drop files here, or choose them")),
      !id && el("div", { class: "lesson" }, field("Meter id", name)),
      note(
        "CSV or Parquet, up to 500 MB: from Home Assistant (History, Download data), Shelly, ",
        "Emporia, InfluxDB or your utility. You see what they hold before anything is stored.",
      ),
    ];
  }

  const working = () => [
    el("p", { role: "status" }, `${WORKING[job.state]} ${job.files.slice(0, 3).join(", ")}…`),
    bar(job.progress, "var(--accent)"),
    job.state !== "storing" && el("div", { class: "tools" }, end("Cancel")),
  ];

  function correction(...more) {
    const submit = (values) => act("read", readAnswers((answers = values), job));
    const tools = el("div", { class: "tools" }, primary("Read again"), more);
    const made = form(submit, questions(job, answers), tools);
    // What is stored is what was read, so a new answer has to be read first.
    made.addEventListener("input", () =>
      body.querySelector(".store")?.setAttribute("disabled", ""),
    );
    return made;
  }

  const storing = () =>
    form(
      ({ replace }) => act("store", { replace: Boolean(replace) }),
      el(
        "label",
        { class: "tick" },
        el("input", { type: "checkbox", name: "replace" }),
        "First take out what earlier imports put in",
      ),
      el("div", { class: "tools" }, primary("Import", { class: "primary store" }), end("Cancel")),
    );

  const views = {
    refused: () => [
      el("p", { class: "refusal", role: "alert" }, withoutFlags(job.contents.refusal)),
      correction(end("Cancel")),
    ],
    ready: () => [
      summary(job),
      el("details", {}, el("summary", {}, "Not right? Say what the files hold"), correction()),
      storing(),
    ],
    done: () => [
      el("p", { role: "status" }, outcome(job.stored)),
      job.stored.learning.map((line) => note(`${sentence(line)}.`)),
      el("div", { class: "tools" }, end("Done")),
    ],
  };

  // Anywhere on the page: the browser would otherwise leave it to show the file.
  const onDrag = (event) => {
    if (!element.isConnected || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (event.type === "drop") send([...event.dataTransfer.files]);
  };
  for (const type of ["dragover", "drop"]) document.addEventListener(type, onDrag, { signal });
  element.open = !id;

  async function update() {
    const asked = turn;
    const state = await get("import").catch(() => null); // the page says why
    element.hidden = !state && !body.hasChildNodes();
    if (state && asked === turn) show(state);
  }

  return { element, update };
}

function summary({ contents, time_zone }) {
  const { start, stop, minutes, hourly_minutes, load_kwh, meter, appliances, left, notes } =
    contents;
  const { date, time } = clock(time_zone);
  const line = (title, text) => el("li", {}, el("b", {}, `${title}: `), text);
  return [
    el(
      "div",
      { class: "figures" },
      figure("From", date(start), time(start)),
      figure("To", date(stop), `${time(stop)}, ${time_zone}`),
      figure(
        "Readings",
        duration(minutes * 60),
        hourly_minutes > 0 && `${duration(hourly_minutes * 60)} hourly`,
      ),
      figure("Load a day", kwh((load_kwh * 1440) / minutes)),
    ),
    el(
      "ul",
      {},
      Object.keys(ROLES).map((name) => meter[name] && line(ROLES[name], meter[name])),
      Object.entries(appliances).map(([name, column]) => line(kindName(name), column)),
      Object.entries(left).map(([column, why]) => line("Left out", `${column} (${why})`)),
      notes.map((text) => line("Note", withoutFlags(text))),
    ),
  ];
}

function outcome({ added, filled, kept, dropped }) {
  const parts = [
    dropped && `Took out ${count(dropped, "minute")} of earlier imports.`,
    added && `Added ${count(added, "minute")}.`,
    filled && `Filled the totals of ${count(filled, "minute")} from hourly means.`,
    kept && `History had ${added + filled ? "the other" : "all"} ${count(kept, "minute")} already.`,
  ];
  return parts.filter(Boolean).join(" ");
}
