// The page loads uPlot from its WebJar, as a global.
import "uplot";
