// A metric's value for each row, under the filters and in the span. It follows query_metric and
// src/query/select/span_values.c step by step, and the tests hold the two to the same results.
import {
    HistoryWalk,
    findHighest,
    findByRole,
    historyAt,
    lastPoint,
    sumChanges,
    sumOf,
    timeAt,
} from "./history.js";
import { boundOwnPeak } from "./own_peak.js";
import { stretchOf } from "./span.js";

/**
 * A metric's column, or with `own` its per-process column. Rows are taken at one instant for each
 * group: the whole run, or with `own` a process.
 * @typedef {{ run: Run, metric: Metric, own: boolean }} Level
 * @typedef {{ values: Numbers, instants?: Instant[] }} Taken
 */

/** @param {Level} level @returns {Peak[]} by group */
function groupsOf({ run, own }) {
    return own ? run.processes : [run];
}

/** @param {Level} level @returns {Required<Taken>} */
function takeColumn(level) {
    const { run, metric, own } = level;
    const isTimed = metric.isPeak && !metric.pool && Boolean(run.peakNs || run.timeline);
    return {
        values: run.columns[own ? metric.perProcess : metric.column].values,
        instants: groupsOf(level).map(({ peakNs }) => ({
            ns: isTimed ? peakNs : null,
            highestStored: false,
        })),
    };
}

/**
 * The point in whose stretch the column itself was taken, or -1.
 * @param {Level} level
 * @param {Peak} group
 */
function ownPoint({ run, metric, own }, group) {
    if (metric.isPeak && !metric.pool) return group.peakPoint;
    if (!metric.isMapped || own) return -1;
    const mapped = run.timeline?.gauges.find(({ kind }) => kind === "mapped")?.values;
    return mapped ? mapped.indexOf(mapped.reduce((a, b) => Math.max(a, b))) : 0;
}

/** @param {Level} level @param {Stretch} stretch @returns {Taken} */
function takeHighest(level, stretch) {
    const { run, metric, own } = level;
    const column = takeColumn(level);
    if (stretch.from < 0 && stretch.to === lastPoint(run)) return column;
    const source = run.columns[metric.source];
    const groupOf = own ? run.rows.process : new Int32Array(column.values.length);
    const points = findHighest(
        new HistoryWalk(run, source, groupOf, column.instants.length),
        stretch,
    );
    const instants = groupsOf(level).map((group, i) => {
        const point = ownPoint(level, group);
        const isInside = point > stretch.from && point <= stretch.to;
        return isInside ? column.instants[i] : { ns: timeAt(run, points[i]), highestStored: true };
    });
    const values = sumChanges(
        run,
        source,
        groupOf.map((group) => points[group]),
    ).map((value, row) =>
        instants[groupOf[row]].highestStored ? Math.max(value, 0) : column.values[row],
    );
    return { values, instants };
}

/**
 * At the end, "live" is what the stretch's processes left.
 * @param {Level} level
 * @param {Stretch} stretch
 * @returns {Taken}
 */
function takeEnd(level, { from, to }) {
    const { run, metric } = level;
    const ranThen = (/** @type {number} */ row) =>
        run.processes[run.rows.process[row]].endNs >= timeAt(run, from);
    return {
        values:
            metric.isLive && to === lastPoint(run)
                ? takeColumn(level).values.map((value, row) => (ranThen(row) ? value : 0))
                : historyAt(run, metric, to),
        instants: groupsOf(level).map(() => ({ ns: timeAt(run, to), highestStored: false })),
    };
}

/** @param {Level} level @param {Span} span @returns {Taken | undefined} */
function take(level, span) {
    const { run, metric } = level;
    if (span.kind === "run") return takeColumn(level);
    if (metric.source < 0) return undefined;
    const stretch = stretchOf(span, metric);
    if (run.columns[metric.source].history !== "level") {
        const before = historyAt(run, metric, stretch.from);
        const after = historyAt(run, metric, stretch.to);
        for (let row = 0; row < after.length; row++)
            after[row] = Math.max(after[row] - before[row], 0);
        return { values: after };
    }
    const { isPeak } = metric;
    if (isPeak && span.atPeak && metric.pool) return takeColumn(level);
    const isAtEnd = metric.isLive || (span.kind === "instant" && !isPeak);
    return isAtEnd ? takeEnd(level, stretch) : takeHighest(level, stretch);
}

/**
 * The highest of the selected images if they are one process or a list, or -1.
 * @param {Run} run
 * @param {Filter} filter
 * @param {Numbers} perProcess
 */
export function findOwnInstant(run, filter, perProcess) {
    const sums = new Float64Array(run.processes.length);
    perProcess.forEach((value, row) => (sums[run.rows.process[row]] += value));
    let highest = -1;
    for (const [i, { id }] of run.processes.entries()) {
        if (!filter.processes[i]) continue;
        if (highest >= 0 && id !== run.processes[highest].id && !filter.listsImages) return -1;
        if (highest < 0 || sums[i] > sums[highest]) highest = i;
    }
    return highest;
}

/**
 * @param {Run} run
 * @param {Filter} filter
 * @param {Span} span
 * @param {Metric} asked
 * @returns {Measure}
 */
export function measureOf(run, filter, span, asked) {
    const metric = (span.atPeak && asked.isLive && findByRole(run, "isPeak", asked.pool)) || asked;
    const hasPerProcess = metric.perProcess >= 0;
    const atInstant = metric.isPeak || (hasPerProcess && span.kind !== "instant");
    const all = take({ run, metric, own: false }, span);
    const own =
        hasPerProcess && atInstant && filter.byProcess
            ? take({ run, metric, own: true }, span)
            : undefined;
    const ownInstant = own ? findOwnInstant(run, filter, own.values) : -1;
    const taken = ownInstant < 0 ? all : own;
    let values = taken?.values ?? new Float64Array(filter.rows.length);
    if (filter.any)
        values = values.map((value, row) =>
            filter.rows[row] && (ownInstant < 0 || run.rows.process[row] === ownInstant)
                ? value
                : 0,
        );
    return boundOwnPeak(run, filter, span, metric, {
        values,
        total: sumOf(values),
        whole: sumOf(all?.values ?? []),
        atInstant,
        ownInstant,
        instant: taken?.instants?.[Math.max(ownInstant, 0)],
        unknown: !all,
    });
}
