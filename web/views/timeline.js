// The timeline, where an instant or a range is chosen for all the other views.
import { keptWhile } from "../data/analysis.js";
import { followsStacks, remembered } from "../data/costs.js";
import { findByRole, lastPoint, sumOf, timeAt } from "../data/history.js";
import { findSeries } from "../data/series.js";
import { nearestPoint, stops, whenOf } from "../data/span.js";
import { placeLabel } from "../ui/amounts.js";
import { button, el, fill, swatch } from "../ui/dom.js";
import { counted, showDuration, showValue } from "../ui/figures.js";
import { hideTooltip, showTooltip } from "../ui/tooltip.js";
import { stacksAt } from "./stacks.js";
import { Plot, lanesOf, seriesProperty, showSeriesValue } from "./timeline_plot.js";

/** @typedef {import("../data/series.js").Series} Series */

const LEAST_DRAG = 4;
const PEAK_REACH = 4;
const MAX_MARKS = 3;

/**
 * An instant shows what was live then, and so does a metric that has no history.
 * @param {App} app
 * @param {string} when
 * @param {boolean} replace
 */
export function chooseTime(app, when, replace = false) {
    const { run, metric } = app.analysis;
    const isLost = metric.source < 0 || (metric.isPeak && !when.includes("-"));
    const live = isLost && findByRole(run, "isLive", metric.pool);
    app.set({ when, ...(live && { metric: live.name }) }, replace);
}

/**
 * The two points nearest to two times, in order, unless they are one.
 * @param {Run} run
 * @param {number[]} times
 */
function rangeNear(run, times) {
    const ends = times.map((ns) => nearestPoint(run, stops(run), ns));
    return ends[0] === ends[1] ? undefined : ends.sort((a, b) => a - b);
}

/** @param {Series} series */
function titleOf({ metric: { name, pool, label }, isRate }) {
    const subject =
        { live: "Heap", cpu: "CPU use", wall: "Threads, running or blocked," }[name] ?? label;
    if (pool) return isRate ? `${pool}: ${label} over time` : `${pool} over time`;
    return `${subject} over time`;
}

export class TimelineView {
    /** @param {App} app */
    constructor(app) {
        this.app = app;
        this.keptSeries = keptWhile();
        this.keptPlot = keptWhile();
        this.lanesOf = remembered(lanesOf);
        /** @type {Plot | undefined} */
        this.plot = undefined;
        /** @type {number | undefined} Where the pointer went down. */
        this.dragStart = undefined;
        this.canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": "Timeline" });
        this.band = el("div", "band");
        this.cursor = el("div", { class: "cursor", hidden: true });
        this.heading = el("h2");
        this.legend = el("ol", "legend");
        this.body = el(
            "div",
            "body",
            el("div", "plot", this.canvas, this.band, this.cursor),
            this.legend,
        );
        this.element = el("section", "card timeline", this.heading, this.body);
        this.listen();
    }

    listen() {
        const { canvas } = this;
        canvas.addEventListener("pointerdown", (event) => {
            if (event.button) return;
            this.dragStart = event.offsetX;
            canvas.setPointerCapture(event.pointerId);
        });
        canvas.addEventListener(
            "pointermove",
            (event) => this.plot && this.point(this.plot, event),
        );
        canvas.addEventListener(
            "pointerup",
            (event) => this.plot && this.release(this.plot, event),
        );
        canvas.addEventListener("pointercancel", () => {
            this.dragStart = undefined;
            this.update();
        });
        canvas.addEventListener("pointerleave", () => {
            this.cursor.hidden = true;
            hideTooltip();
        });
        canvas.addEventListener("keydown", (event) => this.press(event));
    }

    /**
     * The range between where the pointer went down and where it is, if that is one.
     * @param {Plot} plot
     * @param {number} x
     */
    dragged(plot, x) {
        if (this.dragStart === undefined || Math.abs(x - this.dragStart) < LEAST_DRAG)
            return undefined;
        return rangeNear(plot.run, [plot.timeOf(this.dragStart), plot.timeOf(x)]);
    }

    /**
     * The exact peak, if the pointer is at it.
     * @param {Plot} plot
     * @param {PointerEvent} event
     */
    peakAt(plot, { offsetX, offsetY }) {
        const peak = plot.series?.steps.find(({ isPeak }) => isPeak);
        const flag = plot.flagAt(offsetX, offsetY);
        return peak &&
            (flag === undefined
                ? Math.abs(plot.xOf(peak.ns) - offsetX) <= PEAK_REACH
                : flag === "peak")
            ? peak
            : undefined;
    }

    /** @param {Plot} plot @param {PointerEvent} event */
    point(plot, event) {
        const range = this.dragged(plot, event.offsetX);
        this.cursor.hidden = Boolean(range);
        if (range) {
            const [from, to] = range.map((point) => timeAt(plot.run, point));
            this.showBand(plot, from, to);
            showTooltip(
                event.clientX,
                event.clientY,
                el("b", {}, `${showDuration(from)} – ${showDuration(to)}`),
                el("p", "faint", showDuration(to - from)),
            );
            return;
        }
        const isOnLabel =
            plot.phaseAt(event.offsetX, event.offsetY) ?? plot.flagAt(event.offsetX, event.offsetY);
        this.canvas.style.cursor = isOnLabel === undefined ? "" : "pointer";
        const peak = this.peakAt(plot, event);
        const ns = peak?.ns ?? plot.timeOf(event.offsetX);
        this.cursor.style.left = `${plot.xOf(ns)}px`;
        showTooltip(
            event.clientX,
            this.canvas.getBoundingClientRect().top + plot.bottom,
            this.describe(plot, ns, peak),
        );
    }

    /** @param {Plot} plot @param {PointerEvent} event */
    release(plot, event) {
        if (this.dragStart === undefined) return;
        const phase = plot.phaseAt(event.offsetX, event.offsetY);
        const range =
            this.dragged(plot, event.offsetX) ??
            (phase && rangeNear(plot.run, [phase.startNs, phase.endNs]));
        this.dragStart = undefined;
        const mark = plot.flagAt(event.offsetX, event.offsetY);
        const point =
            typeof mark === "number"
                ? mark
                : nearestPoint(plot.run, stops(plot.run), plot.timeOf(event.offsetX));
        chooseTime(
            this.app,
            range ? whenOf(...range) : this.peakAt(plot, event) ? "peak" : whenOf(point),
        );
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
        if (!step || event.altKey) return;
        event.preventDefault();
        const {
            run,
            scope: { span },
        } = this.app.analysis;
        const points = stops(run);
        const at = span.kind === "run" && step > 0 ? -1 : span.heap.to;
        const next =
            (step > 0
                ? points.find((point) => point > at)
                : points.findLast((point) => point < at)) ?? at;
        const anchor = span.kind === "range" ? span.heap.from : at;
        const ends =
            event.shiftKey && anchor !== next ? [anchor, next].sort((a, b) => a - b) : [next];
        chooseTime(this.app, whenOf(...ends), span.kind !== "run");
    }

    /**
     * @param {Plot} plot
     * @param {number} ns
     * @param {import("../data/series.js").Step | undefined} peak
     */
    describe(plot, ns, peak) {
        const { run, timeline, series } = plot;
        const marks = timeline.marks.filter(
            (mark) => Math.abs(plot.xOf(timeAt(run, mark.point)) - plot.xOf(ns)) <= PEAK_REACH,
        );
        const { analysis } = this.app;
        const point = Math.max(
            0,
            timeline.ns.findIndex((time) => time >= ns),
        );
        const stored = series?.steps.filter(({ isPeak }) => !isPeak) ?? [];
        const step =
            peak ??
            (series?.isRate
                ? stored.find((other) => other.ns >= ns)
                : stored.findLast((other) => other.ns <= ns));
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
                            el("b", {}, series.metric.label),
                            showSeriesValue(series, sumOf(step.values)),
                        ),
                        step.values.map(
                            (value, i) =>
                                value > 0 &&
                                row(this.seriesLabel(series, i), showSeriesValue(series, value)),
                        ),
                    ],
            ),
            el(
                "p",
                "gauges",
                this.lanesOf(run).map(
                    ({ label, values, first, show }) =>
                        point >= first &&
                        el("span", {}, `${label} `, el("b", {}, show(values[point]))),
                ),
            ),
            stacksAt(analysis, point, Boolean(peak), peak ? 1 : 3, 4),
        ];
    }

    /** @param {Series} series @param {number} index */
    seriesLabel(series, index) {
        const isOther = index === series.places.length;
        return [
            swatch(`var(--${seriesProperty(series, index)})`),
            isOther
                ? el("span", "place faint", counted(series.otherCount, "other place"))
                : placeLabel(this.app.analysis, series.places[index]),
        ];
    }

    /** @param {Plot} plot @param {number} from @param {number} to */
    showBand(plot, from, to) {
        this.band.hidden = false;
        this.band.classList.toggle("instant", from === to);
        Object.assign(this.band.style, {
            left: `${plot.xOf(from)}px`,
            width: `${plot.xOf(to) - plot.xOf(from)}px`,
        });
    }

    /** @param {Series} series */
    showLegend(series) {
        const { app } = this;
        const choose = (/** @type {number} */ place) =>
            app.set({
                place: followsStacks(app.analysis.by) ? `${place}` : "",
                view: app.state.view === "overview" ? "table" : app.state.view,
            });
        fill(
            this.legend,
            el(
                "li",
                "faint",
                el("span", "place", "Largest"),
                series.isRate ? "in all" : "at most",
            ),
            series.places.map((place, i) => {
                const weight = `${series.metric.estimated ? "≈" : ""}${showValue(series.weights[i], series.metric.unit)}`;
                const amount = el(
                    "span",
                    { class: "amount", "data-values": series.weights[i] },
                    weight,
                );
                return el(
                    "li",
                    {},
                    button([this.seriesLabel(series, i), amount], () => choose(place), {
                        "data-key": `series ${place}`,
                    }),
                );
            }),
            series.otherCount > 0 && el("li", {}, this.seriesLabel(series, series.places.length)),
        );
    }

    update() {
        const { app } = this;
        const { analysis, state } = app;
        const {
            run,
            metric,
            by,
            measure,
            scope: { filter, span },
        } = analysis;
        const timeline = analysis.comparing ? undefined : run.timeline;
        this.element.hidden = !timeline;
        if (!timeline) return;
        const series = this.keptSeries([filter, metric, by, state.wrappers], () =>
            findSeries(analysis),
        );
        const title = series ? titleOf(series) : "Timeline";
        this.body.hidden = Boolean(state.chart);
        const fold = () => app.set({ chart: state.chart ? "" : "hidden" }, true);
        fill(
            this.heading,
            button(title, fold, {
                class: "disclosure",
                "aria-expanded": !state.chart,
                "data-key": "chart",
            }),
            !state.chart &&
                el(
                    "small",
                    {},
                    filter.any
                        ? "The selection's; the rows under it are the whole run's"
                        : "Click or drag to choose a time",
                ),
        );
        if (state.chart) return;
        this.legend.hidden = !series?.places.length;
        if (series) this.showLegend(series);
        const plot = this.keptPlot(
            [
                run,
                series,
                this.canvas.clientWidth,
                devicePixelRatio,
                document.documentElement.dataset.theme,
            ],
            () => {
                const fresh = new Plot(this.canvas, run, timeline, series, this.lanesOf(run));
                fresh.draw();
                return fresh;
            },
        );
        this.plot = plot;
        this.body.style.setProperty("--top", `${plot.top}px`);
        const end = (span.atPeak ? measure.instant?.ns : undefined) ?? timeAt(run, span.heap.to);
        this.showBand(plot, span.kind === "range" ? timeAt(run, span.heap.from) : end, end);
        this.band.hidden = span.kind === "run" && state.when !== whenOf(lastPoint(run));
    }
}
