// Draws each element with data-chart="field:label,…" from the last hour's samples.
import { all } from "./dom.js";

/** @typedef {{time: number} & Record<string, number | null>} Sample */

const HOUR = 3600;
const HEIGHT = 160;

/** @type {Sample[]} */
let samples = [];

/**
 * A canvas needs the colour that a variable stands for in the present theme.
 * @param {string} variable
 */
function colour(variable) {
  return () => {
    const probe = document.body.appendChild(document.createElement("span"));
    probe.style.color = `var(${variable})`;
    const resolved = getComputedStyle(probe).color;
    probe.remove();
    return resolved;
  };
}

/** @param {HTMLElement} element */
function chart(element) {
  const lines = (element.dataset.chart ?? "").split(",").map((line) => line.split(":"));
  const axis = { stroke: colour("--muted"), grid: { stroke: colour("--line"), width: 1 }, ticks: { show: false } };
  const plot = new uPlot(
    {
      width: element.clientWidth,
      height: HEIGHT,
      cursor: { sync: { key: "overview" }, y: false, drag: { x: false } },
      scales: { y: { range: (_plot, _least, most) => [0, Math.max(1, (most ?? 0) * 1.15)] } },
      axes: [
        {
          ...axis,
          size: 28,
          space: 90,
          values: (_plot, times) =>
            times.map((time) => new Date(time * 1000).toLocaleTimeString([], { hour12: false })),
        },
        { ...axis, size: 52 },
      ],
      series: [
        { value: (_plot, time) => (time ? new Date(time * 1000).toLocaleTimeString() : "–") },
        ...lines.map(([, label], index) => ({
          label: label ?? "",
          stroke: colour(index === 0 ? "--accent" : "--warn"),
          width: 2,
          points: { show: false },
          ...(index === 0 ? { fill: "#5c7cfa22" } : { dash: [6, 4] }),
        })),
      ],
    },
    [[], ...lines.map(() => [])],
    element,
  );
  new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT })).observe(element);
  return () =>
    plot.setData([
      samples.map((sample) => sample.time),
      ...lines.map(([field]) => samples.map((sample) => sample[field ?? ""] ?? null)),
    ]);
}

const charts = all("[data-chart]").map(chart);

function draw() {
  for (const redraw of charts) redraw();
}

async function load() {
  const reply = await fetch("/live/history");
  if (reply.ok) samples = await reply.json();
  draw();
}

document.addEventListener("connected", load);
document.addEventListener("theme", draw);
document.addEventListener("sample", (event) => {
  /** @type {Sample} */
  const latest = /** @type {CustomEvent} */ (event).detail;
  samples = [...samples.filter((sample) => sample.time > latest.time - HOUR && sample.time < latest.time), latest];
  draw();
});
load();
