// The part of the run that is chosen, as in src/query/select/span.c.
import {
    HAS_HEAP,
    HAS_SAMPLES,
    POOL_TOP,
    HistoryWalk,
    findHighest,
    findByRole,
    lastPoint,
    timeAt,
} from "./history.js";
import { findOwnInstant } from "./measure.js";

/** @param {Run} run @returns {Span} */
export function wholeRun(run) {
    const all = { from: -1, to: lastPoint(run) };
    return { kind: "run", atPeak: false, heap: all, samples: all };
}

/**
 * The start, and the points that have a flag.
 * @param {Run} run
 * @param {number} flag
 */
export function pointsWith(run, flag) {
    const points = [-1];
    run.timeline?.flags.forEach((flags, point) => flags & flag && points.push(point));
    return points;
}

/**
 * The same without the points that exist only for a pool's peak, which no time can name.
 * @param {Run} run
 * @param {number} flag
 */
function regularPointsWith(run, flag) {
    return pointsWith(run, flag).filter((point) => !((run.timeline?.flags[point] ?? 0) & POOL_TOP));
}

/**
 * The points at which a span may begin or end.
 * @param {Run} run
 */
function allStops(run) {
    return regularPointsWith(
        run,
        run.metrics.some((metric) => !metric.ofThreads) ? HAS_HEAP : HAS_SAMPLES,
    );
}

/**
 * Those of them that a time can name: of several at one time, the last.
 * @param {Run} run
 */
export function stops(run) {
    const points = allStops(run).filter((point) => timeAt(run, point) > 0);
    return [
        -1,
        ...points.filter((point, i) => timeAt(run, point) !== timeAt(run, points[i + 1] ?? -1)),
    ];
}

/**
 * Of two that are equally near, the later.
 * @param {Run} run
 * @param {number[]} points
 * @param {number} ns
 */
export function nearestPoint(run, points, ns) {
    const distance = (/** @type {number} */ point) => Math.abs(timeAt(run, point) - ns);
    return ns
        ? points.reduce((best, point) => (distance(point) <= distance(best) ? point : best))
        : -1;
}

/** @param {Run} run @param {Filter} filter @param {Metric} peak */
function pointAfterPeak(run, filter, peak) {
    if (peak.pool) {
        const oneGroup = new Int32Array(filter.rows.length);
        const walk = new HistoryWalk(run, run.columns[peak.source], oneGroup, 1);
        return findHighest(walk, wholeRun(run).heap)[0];
    }
    const perProcess = filter.byProcess ? run.columns[peak.perProcess] : undefined;
    const { peakPoint } =
        (perProcess && run.processes[findOwnInstant(run, filter, perProcess.values)]) ?? run;
    const after = peakPoint < 0 ? lastPoint(run) : peakPoint;
    return regularPointsWith(run, HAS_HEAP).find((point) => point >= after) ?? lastPoint(run);
}

/**
 * @param {Run} run
 * @param {Span["kind"]} kind
 * @param {number} from
 * @param {number} to
 * @returns {Span}
 */
function spanOf(run, kind, from, to) {
    const samplePoints = pointsWith(run, HAS_SAMPLES);
    const near = (/** @type {number} */ point) =>
        samplePoints.includes(point) ? point : nearestPoint(run, samplePoints, timeAt(run, point));
    return { kind, atPeak: false, heap: { from, to }, samples: { from: near(from), to: near(to) } };
}

/**
 * The state's `when` for an instant, or with two points for a range.
 * @param {number[]} points
 */
export function whenOf(...points) {
    return points.map((point) => point + 1).join("-");
}

/**
 * What makes no sense is the whole run.
 * @param {Run} run
 * @param {Filter} filter
 * @param {State} state
 * @returns {Span}
 */
export function findSpan(run, filter, { when, pool }) {
    const peak = findByRole(run, "isPeak", pool);
    if (when === "peak" && peak && peak.source >= 0)
        return { ...spanOf(run, "instant", -1, pointAfterPeak(run, filter, peak)), atPeak: true };
    const points = /^\d+(-\d+)?$/.test(when) ? when.split("-").map((text) => Number(text) - 1) : [];
    const known = [...allStops(run), ...(run.timeline?.marks ?? []).map(({ point }) => point)];
    if (!run.timeline || !points.every((point) => known.includes(point))) return wholeRun(run);
    if (points.length === 1 && points[0] < lastPoint(run))
        return spanOf(run, "instant", -1, points[0]);
    return points[0] < points[1] ? spanOf(run, "range", points[0], points[1]) : wholeRun(run);
}

/** @param {Span} span @param {Metric} metric */
export function stretchOf(span, metric) {
    return metric.ofThreads ? span.samples : span.heap;
}
