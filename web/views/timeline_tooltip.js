// What the timeline says about one instant.
import { sumOf, timeAt } from "../data/history.js";
import { measureOf } from "../data/measure.js";
import { findSpan, whenOf } from "../data/span.js";
import { variancesOf } from "../data/uncertainty.js";
import { intervalElement, placeLabel } from "../ui/amounts.js";
import { el, swatch } from "../ui/dom.js";
import { counted, showDuration } from "../ui/figures.js";
import { stacksAt } from "./stacks.js";
import { lanesOf } from "./timeline_lanes.js";
import { seriesProperty, showSeriesValue } from "./timeline_plot.js";

/** @typedef {import("../data/series.js").Series} Series */
/** @typedef {import("./timeline_plot.js").Plot} Plot */

const MAX_MARKS = 3;
const MARK_REACH = 4;

/**
 * The range of the chart's total at an instant, if that is an estimate.
 * @param {App} app @param {Series} series @param {string | number} instant
 */
function intervalAt({ analysis, state }, { metric, isRate }, instant) {
    const { run, filter } = analysis.scope;
    if (!metric.spread || isRate) return undefined;
    const when = typeof instant === "number" ? whenOf(instant) : instant;
    const span = findSpan(run, filter, { ...state, pool: metric.pool, when });
    const { values, total } = measureOf(run, filter, span, metric);
    return intervalElement(metric, total, sumOf(variancesOf(run, metric, values) ?? []));
}

/**
 * @param {App} app
 * @param {Plot} plot
 * @param {number} ns
 * @param {string | number} instant
 * @param {import("../data/series.js").Step | undefined} peak
 */
export function describeInstant(app, plot, ns, instant, peak) {
    const { run, timeline, series } = plot;
    const marks = timeline.marks.filter(
        (mark) => Math.abs(plot.xOf(timeAt(run, mark.point)) - plot.xOf(ns)) <= MARK_REACH,
    );
    const { analysis } = app;
    const point = Math.max(
        0,
        timeline.ns.findIndex((time) => time >= ns),
    );
    const stored = series?.steps.filter(({ isPeak }) => !isPeak) ?? [];
    const step =
        peak ??
        (series?.isRate
            ? stored.find((other) => other.ns >= ns)
            : (stored.find((other) => other.point === instant) ??
              stored.findLast((other) => other.ns <= ns)));
    const phase = timeline.phases.find(({ startNs, endNs }) => ns >= startNs && ns <= endNs);
    const row = (/** @type {Child} */ label, /** @type {string} */ value) =>
        el("li", {}, label, el("span", "amount", value));
    return [
        el(
            "p",
            "title",
            el("b", {}, showDuration(ns)),
            peak && el("span", "badge", "peak"),
            marks.slice(0, MAX_MARKS).map(({ label }) => el("span", "badge", label)),
            el("span", "faint", phase?.brief),
        ),
        el(
            "ol",
            "legend",
            series &&
                step && [
                    row(
                        [el("b", {}, series.metric.label), intervalAt(app, series, instant)],
                        showSeriesValue(series, sumOf(step.values)),
                    ),
                    step.values.map(
                        (value, i) =>
                            value > 0 &&
                            row(seriesLabel(app, series, i), showSeriesValue(series, value)),
                    ),
                ],
        ),
        el(
            "p",
            "gauges",
            lanesOf(run).map(
                ({ label, values, first, show }) =>
                    point >= first && el("span", {}, `${label} `, el("b", {}, show(values[point]))),
            ),
        ),
        stacksAt(analysis, point, Boolean(peak), peak ? 1 : 3, 4),
    ];
}

/** @param {App} app @param {Series} series @param {number} index */
export function seriesLabel(app, series, index) {
    const isOther = index === series.places.length;
    return [
        swatch(`var(--${seriesProperty(series, index)})`),
        isOther
            ? el("span", "place faint", counted(series.otherCount, "other place"))
            : placeLabel(app.analysis, series.places[index]),
    ];
}
