// The peak of a selection itself. It follows src/query/select/own_peak.c step by step.
import { HAS_HEAP, findByRole, historyAt, lastPoint, sumOf, timeAt } from "./history.js";

/**
 * By point, the sums of a column's changes over the selected rows and over the rest.
 * @param {Run} run @param {Column} column @param {Uint8Array} isOwn by row
 */
function sumByPoint(run, { changes }, isOwn) {
    const { starts, keys } = run.changes;
    const [rest, own] = [0, 1].map(() => new Float64Array(lastPoint(run) + 1));
    for (let row = 0; changes && row < isOwn.length; row++)
        for (let i = starts[row]; i < starts[row + 1]; i++)
            (isOwn[row] ? own : rest)[keys[i]] += changes[i];
    return { own, rest };
}

/**
 * What was live at `base`, and unless that is the same point, all that was allocated up to `until`.
 * @param {Run} run @param {Metric} live @param {Column} bytes
 * @param {{ base: number, until: number }} best
 */
function takeValues(run, live, { changes }, { base, until }) {
    const { starts, keys } = run.changes;
    const values = historyAt(run, live, base);
    for (let row = 0; changes && until !== base && row < values.length; row++)
        for (let i = starts[row]; i < starts[row + 1]; i++)
            if (keys[i] === until) values[row] += changes[i];
    return values;
}

/**
 * Its bounds, and the rows of the highest instant that is known if that is above the measure's.
 * @param {Run} run @param {Filter} filter @param {Span} span @param {Metric} metric
 * @param {Measure} measure the selection's share of the whole's peak
 * @returns {{ least: number, most: number, values?: Numbers, ns: number } | undefined}
 */
function findOwnPeak(run, filter, span, metric, { total, whole, ownInstant }) {
    const { timeline } = run;
    const [live, allocated] = /** @type {const} */ (["isLive", "isBytes"]).map((role) =>
        findByRole(run, role, metric.pool),
    );
    const isGroup = run.processes[ownInstant]?.count > 1;
    if (!metric.isPeak || span.atPeak || !timeline || !live || !allocated || isGroup)
        return undefined;
    const isExact = !metric.estimated && !run.isLaterInterval;
    const isOwn = filter.rows.map(
        (selected, row) => selected && +(ownInstant < 0 || run.rows.process[row] === ownInstant),
    );
    const growth = sumByPoint(run, run.columns[live.column], isOwn);
    const added = sumByPoint(run, run.columns[allocated.column], isOwn);
    const { from, to } = span.kind === "run" ? { from: -1, to: lastPoint(run) } : span.heap;

    let [least, most, own, rest] = [total, 0, 0, 0];
    let best = { total, base: -1, until: -1, when: -1 };
    /** @param {typeof best} instant */
    const offer = (instant) => {
        least = Math.max(least, instant.total);
        if (instant.total > best.total) best = instant;
    };
    /** @param {number} before @param {number} point */
    const boundStep = (before, point) => {
        let high = own + Math.max(added.own[point], growth.own[point]);
        if (isExact && !metric.pool) {
            const heaps = timeline.heap.subarray(before + 1, point + 1);
            const heap = Math.max(...heaps);
            const restAdded = Math.max(added.rest[point], growth.rest[point]);
            const low = Math.min(heap - rest - restAdded, high);
            const when = before + 1 + heaps.indexOf(heap);
            if (low === high && high > own + Math.max(growth.own[point], 0))
                offer({ total: high, base: before, until: point, when });
            least = Math.max(least, low);
            high = Math.min(high, heap - Math.max(rest + growth.rest[point] - restAdded, 0));
        }
        most = Math.max(most, high);
    };
    for (let point = 0, before = -1; point <= to; point++) {
        if (!(timeline.flags[point] & HAS_HEAP)) continue;
        if (point > from) boundStep(before, point);
        own += growth.own[point];
        rest += growth.rest[point];
        if (point >= from) offer({ total: own, base: point, until: point, when: point });
        before = point;
    }
    const values =
        best.total > total
            ? takeValues(run, live, run.columns[allocated.column], best).map(
                  (value, row) => isOwn[row] * value,
              )
            : undefined;
    most = Math.max(isExact ? most : whole, least);
    return most ? { least, most, values, ns: timeAt(run, best.when) } : undefined;
}

/**
 * What is ignored is as if it had never been, so the peak is that of the rest.
 * @param {Run} run @param {Filter} filter @param {Span} span @param {Metric} metric
 * @param {Measure} measure
 * @returns {Measure}
 */
export function boundOwnPeak(run, filter, span, metric, measure) {
    const isWhole = !filter.any || (measure.ownInstant >= 0 && !filter.withinProcess);
    const ownPeak = isWhole ? undefined : findOwnPeak(run, filter, span, metric, measure);
    if (!ownPeak || !filter.ignores) return { ...measure, ownPeak };
    const { values = measure.values, most } = ownPeak;
    const total = sumOf(values);
    const ns = ownPeak.values ? ownPeak.ns : (measure.instant?.ns ?? null);
    return { ...measure, values, total, ownPeak, instant: { ns, highestStored: most > total } };
}
