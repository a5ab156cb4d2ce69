// A chart of stacked areas, stacked bars or lines, with a legend that hides series, and a tooltip.

import { button, dot, el, fill } from "./dom.js";
import { paint } from "./theme.js";

const TAP_PX = 12;
const TICK_PX = 48; // the widest label, which may stand at the very end
const FONT = "12px system-ui, sans-serif";

/**
 * `xTick(x, step)` and `title(x)` give text, and `onRange(start, stop)` hears of a drag.
 * `draw` takes {xs, range, series, isGap(i), yTick(y), format(y), least, pale, remark(i)}. A
 * series is {label, colour, values, isLine}. The tooltip leaves out what is under `least`, and the
 * ranges in `pale` are veiled.
 */
export function stackedChart({ signal, timeZone, bars, xTick, title, onRange }) {
  const tip = el("div", { class: "tip", hidden: true });
  const canvas = el("div", { class: "plot" });
  const legend = el("div", { class: "legend" });
  const hidden = new Set();
  let plot, shape, shown, latest, waiting, band;
  let isDragging = false;

  function draw(next) {
    waiting = isDragging && next;
    if (waiting) return; // the times must not move under the mouse
    latest = next;
    const visible = latest.series.filter((series) => !hidden.has(series.label));
    const total = latest.xs.map(() => 0);
    const stack = visible
      .filter((series) => !series.isLine)
      .map((series) => ({
        ...series,
        ys: series.values.map((value, i) => (latest.isGap(i) ? null : (total[i] += value ?? 0))),
      }));
    // The tallest is painted first, and each lower one covers its foot.
    shown = [...stack.reverse(), ...visible.filter((series) => series.isLine)];
    const data = [latest.xs, ...shown.map((series) => series.ys ?? series.values)];
    const nextShape = JSON.stringify(
      latest.series.map((series) => [series.label, hidden.has(series.label)]),
    );
    if (nextShape === shape) return plot.setData(data);
    shape = nextShape;
    plot?.destroy();
    plot = new uPlot(options(), data, canvas);
    if (onRange) selectByTouch(plot);
    drawLegend();
  }

  function drawLegend() {
    const focused = [...legend.children].indexOf(document.activeElement);
    const entry = ({ label, colour, isLine }) => {
      const toggle = () => {
        hidden.delete(label) || hidden.add(label);
        draw(latest);
      };
      return button([dot(colour), label], toggle, {
        class: isLine && "line",
        "aria-pressed": `${!hidden.has(label)}`,
      });
    };
    fill(legend, latest.series.map(entry)).children[focused]?.focus();
  }

  function options() {
    const axis = { font: FONT, stroke: () => paint("var(--muted)"), ticks: { show: false } };
    const areas = bars
      ? uPlot.paths.bars({ size: [0.72, 56] })
      : uPlot.paths.stepped({ align: 1, alignGaps: 1 });
    const style = ({ colour, isLine }) => ({
      points: { show: false },
      ...(isLine
        ? { stroke: () => paint(colour), fill: () => `${paint(colour)}22`, width: 1.25 }
        : { fill: () => paint(colour), width: 0, paths: areas }),
    });
    const days = [1, 2, 7, 14, 28, 56, 112].map((n) => n * 86_400);
    return {
      ...size(),
      padding: [10, TICK_PX / 2, 0, 0],
      tzDate: (ts) => uPlot.tzDate(new Date(ts * 1000), timeZone),
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: Boolean(onRange), setScale: false, dist: 5 },
      },
      scales: {
        x: { range: () => latest.range },
        y: { range: (_, low, high) => [Math.min(0, low * 1.05), Math.max(0, high * 1.05) || 1] },
      },
      axes: [
        {
          ...axis,
          size: 28,
          space: 64,
          grid: { show: false },
          ...(bars && { incrs: days }),
          values: (_, xs, _axis, _space, step) => xs.map((x) => xTick(x, step)),
        },
        {
          ...axis,
          size: 60,
          space: 30,
          grid: { stroke: () => paint("var(--line)"), width: 1 },
          values: (_, ys) => ys.map(latest.yTick),
        },
      ],
      series: [{}, ...shown.map(style)],
      hooks: { setCursor: [showTip], setSelect: [select], draw: [shade] },
    };
  }

  function showTip({ cursor, over }) {
    const i = cursor.idx;
    tip.hidden = i == null || latest.isGap(i);
    if (tip.hidden) return;
    const row = ({ label, colour, values }) =>
      el("div", {}, dot(colour), el("span", {}, label), el("b", {}, latest.format(values[i])));
    fill(
      tip,
      el("strong", {}, title(latest.xs[i])),
      latest.remark?.(i) && el("div", { class: "unsure" }, latest.remark(i)),
      shown.filter(({ values }) => Math.abs(values[i]) >= latest.least).map(row),
    );
    const x = over.offsetLeft + cursor.left;
    const left = x > canvas.clientWidth / 2 ? x - tip.offsetWidth - 14 : x + 14;
    tip.style.left = `${Math.max(0, Math.min(left, canvas.clientWidth - tip.offsetWidth))}px`;
  }

  function select() {
    const { left, width } = plot.select;
    if (!width) return;
    const [start, stop] = [left, left + width].map((x) => Math.round(plot.posToVal(x, "x")));
    plot.setSelect({ width: 0, height: 0 }, false);
    onRange(start, stop);
  }

  function shade(self) {
    const { left, top, width, height } = self.bbox;
    const cover = (range, colour) => {
      const [from, to] = range.map((x) =>
        Math.min(Math.max(left, self.valToPos(x, "x", true)), left + width),
      );
      self.ctx.save();
      self.ctx.fillStyle = colour;
      self.ctx.fillRect(from, top, Math.max(0, to - from), height);
      self.ctx.restore();
    };
    for (const range of latest.pale) cover(range, paint("var(--veil)"));
    if (band) cover(band, `${paint("var(--accent)")}33`);
  }

  /** Tint [start, stop], or nothing for null. */
  function highlight(range) {
    band = range;
    plot?.redraw(false);
  }

  /** uPlot itself knows only the mouse. */
  function selectByTouch(self) {
    let from;
    const x = (event) => Math.max(0, Math.min(event.offsetX, self.over.clientWidth));
    const on = (type, handle) =>
      self.over.addEventListener(type, (event) => event.pointerType === "touch" && handle(event));
    const finish = () => {
      self.setSelect({ width: 0, height: 0 }, false);
      endDrag();
    };
    on("pointerdown", (event) => ([from, isDragging] = [x(event), true]));
    on("pointermove", (event) => {
      const [left, width] = [Math.min(from, x(event)), Math.abs(x(event) - from)];
      self.setSelect({ left, width, top: 0, height: self.over.clientHeight }, false);
    });
    on("pointerup", () => {
      if (self.select.width > TAP_PX) select();
      finish();
    });
    on("pointercancel", finish);
  }

  function endDrag() {
    isDragging = false;
    if (waiting) setTimeout(() => waiting && draw(waiting)); // after uPlot has read the selection
  }

  const size = () => ({ width: canvas.clientWidth, height: canvas.clientHeight });
  const resizing = new ResizeObserver(() => canvas.clientWidth && plot?.setSize(size()));
  resizing.observe(canvas);
  canvas.addEventListener("mousedown", (event) => (isDragging = event.button === 0));
  addEventListener("mouseup", endDrag, { signal });
  const repaint = () => {
    shape = null; // uPlot keeps the colours of bars with their paths
    if (latest) draw(latest);
  };
  addEventListener("themechange", repaint, { signal });
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    plot?.destroy();
  });
  return { element: el("div", { class: "chart" }, canvas, tip, legend), draw, highlight };
}
