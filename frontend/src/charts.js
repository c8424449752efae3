// Draws each element with data-chart="field:label,…" from the samples of the last hour or day.
import { valueAxis } from "./axis.js";
import { all } from "./dom.js";

/** @typedef {{time: number, seconds?: number} & Record<string, number | null>} Sample */

const APPLIANCE = encodeURIComponent(new URLSearchParams(location.search).get("appliance") ?? "");
const BY_MINUTE = new URLSearchParams(location.search).get("window") === "24h";
const SPAN_SECONDS = BY_MINUTE ? 24 * 3600 : 3600;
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

/**
 * The samples that have no neighbour to draw a line to.
 * @param {uPlot} plot
 * @param {number} series
 */
function loneSamples(plot, series) {
  const values = Array.from(plot.data[series] ?? []);
  const isAbsent = (/** @type {number} */ at) => typeof values[at] !== "number";
  return [...values.keys()].filter((at) => !isAbsent(at) && isAbsent(at - 1) && isAbsent(at + 1));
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
        { ...axis, ...valueAxis },
      ],
      series: [
        { value: (_plot, time) => (time ? new Date(time * 1000).toLocaleTimeString() : "–") },
        ...lines.map(([, label], index) => ({
          label: label ?? "",
          stroke: colour(index === 0 ? "--accent" : "--warn"),
          width: 2,
          points: { show: false, size: 6, filter: loneSamples },
          ...(index === 0 ? { fill: "#5c7cfa22" } : { dash: [6, 4] }),
        })),
      ],
    },
    [[], ...lines.map(() => [])],
    element,
  );
  new ResizeObserver(() => plot.setSize({ width: element.clientWidth, height: HEIGHT })).observe(element);
  return (/** @type {Sample[]} */ shown) =>
    plot.setData([
      shown.map((sample) => sample.time),
      ...lines.map(([field]) => shown.map((sample) => sample[field ?? ""] ?? null)),
    ]);
}

const charts = all("[data-chart]").map(chart);

/**
 * A sample without values breaks the line where nothing was running. A minute may be a little longer than it says.
 * @param {Sample} sample
 * @param {Sample | undefined} before
 * @returns {Sample[]}
 */
function withGap(sample, before) {
  const follows = !before || sample.time - before.time <= (sample.seconds ?? 0) * 1.05;
  return follows ? [sample] : [{ time: (before.time + sample.time) / 2 }, sample];
}

function draw() {
  const shown = samples.flatMap((sample, index) => withGap(sample, samples[index - 1]));
  for (const redraw of charts) redraw(shown);
}

let loading = false;

async function load() {
  if (loading) return;
  loading = true;
  try {
    const after = samples.at(-1)?.time ?? 0;
    const address = `/live/history?window=${BY_MINUTE ? "24h" : "1h"}&after=${after}&appliance=${APPLIANCE}`;
    const reply = await fetch(address, { signal: AbortSignal.timeout(5000) });
    samples.push(...(reply.ok ? await reply.json() : []));
    samples = samples.filter((sample) => sample.time > (samples.at(-1)?.time ?? 0) - SPAN_SECONDS);
    draw();
  } catch {
    // The page's banner says that the appliance is out of reach.
  }
  loading = false;
}

document.addEventListener("theme", draw);
document.addEventListener("refreshed", load);
load();
