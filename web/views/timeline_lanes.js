// The rows under the timeline's chart.
import { remembered } from "../data/costs.js";
import { lastPoint, sumOf, timeAt } from "../data/history.js";
import { showBytes, showRate, showValue } from "../ui/figures.js";

/**
 * @typedef {{ label: string, values: number[], first: number, isCounter: boolean, colour: string,
 * show: (value: number) => string }} Lane
 */

const RATE_POINTS = 4;

/**
 * Amounts a second, each over a few points, since the clocks behind them are read less often.
 * @param {Run} run
 * @param {Numbers} amounts
 */
function toRates(run, amounts) {
    const window = (RATE_POINTS * timeAt(run, lastPoint(run))) / amounts.length;
    return [...amounts].map((_, point) => {
        let from = point - 1;
        while (from >= 0 && timeAt(run, point) - timeAt(run, from) < window) from--;
        return (
            (1e9 * sumOf(amounts.subarray(from + 1, point + 1))) /
            Math.max(window, timeAt(run, point) - timeAt(run, from))
        );
    });
}

/**
 * The gauges, which are the whole run's.
 * @param {Run} run
 * @returns {Lane[]}
 */
function findLanes(run) {
    const about = run.metrics.some(({ estimated }) => estimated) ? "≈" : "";
    return (run.timeline?.gauges ?? []).map(({ kind, name, values, first }) => {
        /** @type {Lane} */
        const lane = {
            label: name,
            values: [...values],
            first,
            isCounter: kind === "counter",
            colour: "series-3",
            show: (value) => showValue(value, "count"),
        };
        if (kind === "rss") return { ...lane, label: "RSS", colour: "series-0", show: showBytes };
        if (kind === "mapped")
            return { ...lane, label: "Own mmaps", colour: "series-0", show: showBytes };
        if (kind === "counter") return lane;
        const rates = toRates(run, values);
        return kind === "cpu"
            ? {
                  ...lane,
                  label: "CPU",
                  values: rates,
                  colour: "series-1",
                  show: (value) => showRate(value / 1000, "microseconds"),
              }
            : {
                  ...lane,
                  label: "Allocations",
                  values: rates,
                  colour: "series-2",
                  show: (value) => about + showRate(value, "count"),
              };
    });
}

export const lanesOf = remembered(findLanes);
