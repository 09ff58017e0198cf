// The places that count most along the timeline, as series that stack up to the selection's total.
// It follows src/query/timeline/bands.c.
import { rankPlaces } from "./analysis.js";
import { lifeOfSelection } from "./axis.js";
import { HAS_HEAP, HAS_SAMPLES, HistoryWalk, findByRole, sumOf, timeAt } from "./history.js";
import { measureOf } from "./measure.js";
import { pointsWith, wholeRun } from "./span.js";

const MAX_BANDS = 7;

/**
 * @typedef {object} Step
 * @property {number} ns
 * @property {number} [point] none for the exact peak
 * @property {boolean} isPeak
 * @property {number[]} values by series, and last for all the others
 *
 * @typedef {object} Series
 * @property {Metric} metric
 * @property {boolean} isRate values are amounts a second since the step before; else levels
 * @property {boolean} isWholeHeap so the timeline's `heap` bounds the total between steps
 * @property {number[]} places the largest first
 * @property {number[]} weights by series: its highest level, or the sum of its amounts
 * @property {number} otherCount
 * @property {Step[]} steps
 * @property {Step} [highest] of a level: the peak, unless a selection was higher at another time
 */

/**
 * The metric itself if it has a chart, or else the nearest that has.
 * @param {Run} run
 * @param {Metric} metric
 */
function chartedMetric(run, metric) {
    const candidates = [metric, findByRole(run, "isLive", metric.pool), ...run.metrics];
    return candidates.find(
        (other) => other && /level|total/.test(run.columns[other.column].history ?? ""),
    );
}

/**
 * The exact peak is no stored point, but it has every row's value.
 * @param {Run} run
 * @param {Filter} filter
 * @param {Metric} charted
 */
function findExactPeak(run, filter, charted) {
    const metric = charted.isLive && findByRole(run, "isPeak", charted.pool);
    const peak = metric && measureOf(run, filter, wholeRun(run), metric);
    return peak && peak.total && typeof peak.instant?.ns === "number"
        ? { ns: peak.instant.ns, values: peak.values }
        : undefined;
}

/**
 * @param {Numbers | undefined} values by row
 * @param {Int32Array} groupOfRow
 * @param {number} count
 */
function sumGroups(values, groupOfRow, count) {
    const sums = new Float64Array(count);
    values?.forEach((value, row) => groupOfRow[row] >= 0 && (sums[groupOfRow[row]] += value));
    return sums;
}

/**
 * Stored instants may be far apart, and the chart must not rise before the processes began.
 * @param {Step[]} steps @param {number} ns
 */
function addBirth(steps, ns) {
    const next = steps.findIndex((step) => step.ns > ns);
    if (next > 0 && !steps[next - 1].values.some(Boolean))
        steps.splice(next, 0, { ...steps[next - 1], ns, isPeak: false });
}

/** @param {import("./analysis.js").Analysis} analysis @returns {Series | undefined} */
export function findSeries({ run, scope: { filter }, costs, by, places: all, metric: asked }) {
    const metric = chartedMetric(run, asked);
    if (!metric) return undefined;
    const column = run.columns[metric.column];
    const isRate = column.history === "total";
    const points = pointsWith(run, metric.ofThreads ? HAS_SAMPLES : HAS_HEAP);
    const peak = findExactPeak(run, filter, metric);

    const placeOfRow = run.rows.node.map((_, row) =>
        filter.rows[row] ? costs.placeOfRow(by, row) : -1,
    );
    const weights = sumGroups(peak?.values, placeOfRow, all.name.length);
    const weighing = new HistoryWalk(run, column, placeOfRow, weights.length);
    for (const point of points)
        for (const place of weighing.advanceTo(point))
            weights[place] = Math.max(weights[place], weighing.sums[place]);
    const ranked = rankPlaces([weights]);
    if (!ranked.length && !filter.any) return undefined;
    const places = ranked.slice(0, MAX_BANDS);

    const seriesOfPlace = new Int32Array(weights.length).fill(places.length);
    places.forEach((place, i) => (seriesOfPlace[place] = i));
    const seriesOfRow = placeOfRow.map((place) => (place < 0 ? -1 : seriesOfPlace[place]));
    const walk = new HistoryWalk(run, column, seriesOfRow, places.length + 1);
    /** @type {Step[]} */
    const steps = [];
    for (const point of points) {
        const ns = timeAt(run, point);
        const seconds = (ns - (steps.at(-1)?.ns ?? 0)) / 1e9;
        walk.advanceTo(point);
        // Points can be very close, and a rate over so little time would dwarf the others.
        if (isRate && steps.length && seconds * 1e9 < timeAt(run, points[points.length - 1]) / 400)
            continue;
        steps.push({
            ns,
            point,
            isPeak: false,
            values: [...walk.sums].map((sum) => Math.max(0, isRate ? sum / seconds || 0 : sum)),
        });
        if (isRate) walk.sums.fill(0);
    }
    if (peak) {
        const values = [...sumGroups(peak.values, seriesOfRow, places.length + 1)];
        steps.splice(
            Math.max(
                1,
                steps.findIndex(({ ns }) => ns >= peak.ns),
            ),
            0,
            { ns: peak.ns, isPeak: true, values },
        );
    }
    if (filter.byProcess && !isRate) addBirth(steps, lifeOfSelection(run, filter)[0]);
    const highest = steps.reduce(
        (best, step) => (sumOf(step.values) > sumOf(best?.values ?? []) ? step : best),
        steps.find(({ isPeak }) => isPeak),
    );
    return {
        highest: peak || (metric.isLive && filter.any) ? highest : undefined,
        metric,
        isRate,
        isWholeHeap: Boolean(metric.isLive) && !metric.pool && !filter.any,
        places,
        weights: places.map((place) => weights[place]),
        otherCount: ranked.length - places.length,
        steps,
    };
}
