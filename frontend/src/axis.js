// A chart's axis of values, which is as wide as its longest label.

const FONT = "12px system-ui, sans-serif";
const LEAST_WIDTH = 52;
/** The gap between the labels and the plot, and a little to spare. */
const MARGIN = 18;

const ruler = document.createElement("canvas").getContext("2d");
if (ruler) ruler.font = FONT;

/** @type {uPlot.Axis} */
export const valueAxis = {
  font: FONT,
  size: (_plot, labels) =>
    Math.max(LEAST_WIDTH, ...(labels ?? []).map((label) => Math.ceil(ruler?.measureText(label).width ?? 0) + MARGIN)),
};
