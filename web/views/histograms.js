// The sizes and lifetimes of blocks.
import { countBins } from "../data/costs.js";
import { sumOf } from "../data/history.js";
import { el, percentOf } from "../ui/dom.js";
import { showBytes, showCount, showDuration, showPercent, withoutZeros } from "../ui/figures.js";

/** Whatever the metric and the time. */
export const HISTOGRAM_SCOPE = "All blocks of the whole run";

/** @param {Histogram} histogram @param {number} bin */
function labelBin({ name, limits }, bin) {
    const show = name === "sizes" ? showBytes : name === "lifetimes" ? showDuration : showCount;
    const [low, high] = [limits[bin - 1], limits[bin]].map((limit) =>
        withoutZeros(show(limit ?? 0)),
    );
    if (bin === limits.length) return `over ${low}`;
    const unit = high.split(" ")[1];
    return bin ? `${low.replace(new RegExp(` ${unit}$`), "")} – ${high}` : `up to ${high}`;
}

/**
 * One for each histogram that counts any of the rows. They are the whole run's heap.
 * @param {import("../data/analysis.js").Analysis} analysis
 * @param {Uint8Array} rows
 */
export function histogramsOf({ run, metric, comparing }, rows) {
    const apply = !metric.ofThreads && !metric.pool && !metric.ofMappings && !comparing;
    return (apply ? run.histograms : []).flatMap((histogram) => {
        const counts = countBins(histogram, rows);
        const total = sumOf(counts);
        const highest = Math.max(...counts);
        const bins = [...counts.keys()].filter((bin) => counts[bin]);
        const bar = (/** @type {number} */ bin) =>
            el(
                "li",
                {
                    style: { "--share": percentOf(counts[bin] / highest) },
                    "data-values": counts[bin],
                },
                el("span", {}, labelBin(histogram, bin)),
                el("i"),
                el("span", "amount", `${metric.estimated ? "≈" : ""}${showCount(counts[bin])}`),
                el("span", "share", showPercent(counts[bin], total)),
            );
        const title =
            { sizes: "Sizes of blocks", lifetimes: "Lifetimes of freed blocks" }[histogram.name] ??
            histogram.name;
        return total
            ? [
                  {
                      title,
                      element: el("ol", { class: "histogram", "aria-label": title }, bins.map(bar)),
                  },
              ]
            : [];
    });
}
