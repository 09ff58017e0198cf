// The timeline, where an instant or a range is chosen for all the other views.
import { keptWhile } from "../data/analysis.js";
import { WHOLE_AXIS, axisAround, findAxis, fitAxis, wholeAxis } from "../data/axis.js";
import { followsStacks } from "../data/costs.js";
import { findByRole, lastPoint, sumOf, timeAt } from "../data/history.js";
import { findSeries } from "../data/series.js";
import { nearestPoint, stops, whenOf } from "../data/span.js";
import { button, el, fill } from "../ui/dom.js";
import { showDuration, showValue } from "../ui/figures.js";
import { hideTooltip, showTooltip, showTooltipBelow } from "../ui/tooltip.js";
import { lanesOf } from "./timeline_lanes.js";
import { Plot } from "./timeline_plot.js";
import { describeInstant, seriesLabel } from "./timeline_tooltip.js";

/** @typedef {import("../data/series.js").Series} Series */

const LEAST_DRAG = 4;
const PEAK_REACH = 4;
const ZOOM_FACTOR = 2;
const WHEEL_PER_DOUBLING = 200;
const PAGES = 10; // PageDown crosses the run in so many presses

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
    app.set({ when, ...(live && { metric: live.name, before: metric.name }) }, replace);
}

/**
 * Goes back to the whole run, and to the metric that choosing a time replaced.
 * @param {App} app
 */
export function clearTime(app) {
    app.set({ when: "", before: "", metric: app.state.before || app.state.metric });
}

/**
 * The stored instant that the pointer stands for. Once a run has ended, its last point has what the
 * processes left, which the chart does not show.
 * @param {Run} run @param {number} ns
 */
function instantNear(run, ns) {
    const isShown = (/** @type {number} */ point) =>
        point < lastPoint(run) || run.summary.ending === "running";
    return nearestPoint(run, stops(run).filter(isShown), ns);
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
        /** @type {Plot | undefined} */
        this.plot = undefined;
        /** @type {number | undefined} Where the pointer went down. */
        this.dragStart = undefined;
        /** @type {number | undefined} The end of a range that the keys do not move. */
        this.anchor = undefined;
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
        canvas.addEventListener("pointercancel", () => this.cancelDrag());
        canvas.addEventListener("blur", hideTooltip);
        canvas.addEventListener("wheel", (event) => this.plot && this.turn(this.plot, event), {
            passive: false,
        });
        canvas.addEventListener("pointerleave", () => {
            this.cursor.hidden = true;
            hideTooltip();
        });
        canvas.addEventListener("keydown", (event) => this.plot && this.press(this.plot, event));
    }

    cancelDrag() {
        this.dragStart = undefined;
        hideTooltip();
        this.update();
    }

    /** @param {number[]} axis */
    showAxis(axis) {
        const isWhole = `${axis}` === `${wholeAxis(this.app.analysis.run)}`;
        const whole = this.app.state.process ? WHOLE_AXIS : "";
        this.app.set({ axis: isWhole ? whole : axis.join("-") }, true);
    }

    /** @param {Plot} plot @param {number} factor of its length @param {number} ns which stays put */
    zoom({ run, startNs, endNs }, factor, ns) {
        this.showAxis(fitAxis(run, ns - (ns - startNs) * factor, (endNs - startNs) * factor));
    }

    /**
     * With Ctrl, as in a pinch, the wheel zooms. Sideways it moves the axis.
     * @param {Plot} plot @param {WheelEvent} event
     */
    turn(plot, event) {
        const length = plot.endNs - plot.startNs;
        const moved = (length * event.deltaX) / (plot.right - plot.left);
        if (event.ctrlKey)
            this.zoom(plot, 2 ** (event.deltaY / WHEEL_PER_DOUBLING), plot.timeOf(event.offsetX));
        else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
            this.showAxis(fitAxis(plot.run, plot.startNs + moved, length));
        else return;
        event.preventDefault();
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
     * What a click would choose, and so what the tooltip describes: the exact peak, or a point.
     * @param {Plot} plot
     * @param {PointerEvent} event
     */
    instantAt(plot, { offsetX, offsetY }) {
        const peak = plot.series?.highest;
        const isAtPeak = peak?.isPeak && Math.abs(plot.xOf(peak.ns) - offsetX) <= PEAK_REACH;
        const flag = plot.flagAt(offsetX, offsetY);
        return flag ?? (isAtPeak ? "peak" : instantNear(plot.run, plot.timeOf(offsetX)));
    }

    /** @param {Plot} plot @param {string | number} instant @param {number} [x] in the window */
    showInstant(plot, instant, x) {
        const peak =
            instant === "peak" ? plot.series?.steps.find(({ isPeak }) => isPeak) : undefined;
        const ns = peak?.ns ?? timeAt(plot.run, Number(instant));
        const { left, top } = this.canvas.getBoundingClientRect();
        this.cursor.hidden = !plot.shows(ns);
        this.cursor.style.left = `${plot.xOf(ns)}px`;
        showTooltipBelow(
            x ?? left + plot.xOf(ns),
            top + plot.bottom,
            describeInstant(this.app, plot, ns, instant, peak),
        );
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
        this.showInstant(plot, this.instantAt(plot, event), event.clientX);
    }

    /** @param {Plot} plot @param {PointerEvent} event */
    release(plot, event) {
        if (this.dragStart === undefined) return;
        const phase = plot.phaseAt(event.offsetX, event.offsetY);
        const range =
            this.dragged(plot, event.offsetX) ??
            (phase && rangeNear(plot.run, [phase.startNs, phase.endNs]));
        this.dragStart = undefined;
        const instant = this.instantAt(plot, event);
        chooseTime(
            this.app,
            range ? whenOf(...range) : typeof instant === "number" ? whenOf(instant) : instant,
        );
    }

    /**
     * The point that the keys move, and the other end of a range.
     * @param {boolean} isForward where nothing is chosen, the keys then begin at the start
     */
    findCaret(isForward) {
        const { analysis, state } = this.app;
        const { kind, heap } = analysis.scope.span;
        if (kind === "range")
            return this.anchor === heap.to ? [heap.from, heap.to] : [heap.to, heap.from];
        const at = kind === "run" && !state.when && isForward ? -1 : heap.to;
        return [at, at];
    }

    /** @param {KeyboardEvent} event @param {number} step in stored instants */
    move({ shiftKey }, step) {
        const { run, scope } = this.app.analysis;
        const [at, anchor] = this.findCaret(step > 0);
        const points = step > 0 ? stops(run) : stops(run).reverse();
        const ahead = points.filter((point) => (point - at) * step > 0);
        const next = ahead[Math.min(Math.abs(step), ahead.length) - 1] ?? at;
        const ends = shiftKey && anchor !== next ? [anchor, next].sort((a, b) => a - b) : [next];
        const ns = timeAt(run, next);
        this.anchor = anchor;
        chooseTime(this.app, whenOf(...ends), scope.span.kind !== "run");
        const length = (this.plot?.endNs ?? 0) - (this.plot?.startNs ?? 0);
        if (!this.plot?.shows(ns)) this.showAxis(fitAxis(run, ns - length / 2, length));
        if (this.plot) this.showInstant(this.plot, next);
    }

    /** @param {Plot} plot @param {KeyboardEvent} event */
    press(plot, event) {
        const { key } = event;
        const page = Math.ceil(stops(plot.run).length / PAGES);
        const step = {
            ...{ ArrowLeft: -1, PageUp: -page, Home: -Infinity },
            ...{ ArrowRight: 1, PageDown: page, End: Infinity },
        }[key];
        const factor = { "+": 1 / ZOOM_FACTOR, "=": 1 / ZOOM_FACTOR, "-": ZOOM_FACTOR }[key];
        const chosen = this.chosenTimes();
        if (event.altKey || event.ctrlKey || event.metaKey) return;
        if (step) this.move(event, step);
        else if (factor) this.zoom(plot, factor, sumOf(chosen ?? [plot.startNs, plot.endNs]) / 2);
        else if (key === "Escape" && this.dragStart !== undefined) this.cancelDrag();
        else return;
        event.preventDefault();
    }

    /** The ends of the range, or the instant twice; none for the whole run. */
    chosenTimes() {
        const { analysis, state } = this.app;
        const {
            run,
            measure,
            scope: { span },
        } = analysis;
        if (span.kind === "run" && state.when !== whenOf(lastPoint(run))) return undefined;
        const end = (span.atPeak ? measure.instant?.ns : undefined) ?? timeAt(run, span.heap.to);
        return [span.kind === "range" ? timeAt(run, span.heap.from) : end, end];
    }

    /** @param {Plot} plot @param {number} from @param {number} to */
    showBand(plot, from, to) {
        const [left, right] = [Math.max(from, plot.startNs), Math.min(to, plot.endNs)];
        this.band.hidden = left > right;
        this.band.classList.toggle("instant", from === to);
        Object.assign(this.band.style, {
            left: `${plot.xOf(left)}px`,
            width: `${plot.xOf(right) - plot.xOf(left)}px`,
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
            el("li", "faint", el("span", "place", "Largest"), series.isRate ? "in all" : "at most"),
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
                    button([seriesLabel(app, series, i), amount], () => choose(place), {
                        "data-key": `series ${place}`,
                    }),
                );
            }),
            series.otherCount > 0 && el("li", {}, seriesLabel(app, series, series.places.length)),
        );
    }

    /** @param {number[]} axis */
    zoomButtons(axis) {
        const { run } = this.app.analysis;
        const [from, to] = this.chosenTimes() ?? [];
        const around = from < to ? axisAround(run, from, to) : axis;
        /** @param {string} label @param {number[]} other */
        const link = (label, other) =>
            `${other}` !== `${axis}` &&
            button(label, () => this.showAxis(other), { class: "link", "data-key": label });
        return [link("Zoom to the range", around), link("Show the whole run", wholeAxis(run))];
    }

    update() {
        const { app } = this;
        const { analysis, state } = app;
        const {
            run,
            metric,
            by,
            scope: { filter },
        } = analysis;
        const timeline = analysis.comparing ? undefined : run.timeline;
        this.element.hidden = !timeline;
        if (!timeline) return;
        const series = this.keptSeries([filter, metric, by, state.wrappers, state.mine], () =>
            findSeries(analysis),
        );
        const axis = findAxis(run, filter, state.axis);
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
                    this.zoomButtons(axis),
                ),
        );
        if (state.chart) return;
        this.legend.hidden = !series?.places.length;
        if (series) this.showLegend(series);
        const plot = this.keptPlot(
            [
                run,
                series,
                ...axis,
                this.canvas.clientWidth,
                devicePixelRatio,
                document.documentElement.dataset.theme,
            ],
            () => {
                const fresh = new Plot(this.canvas, run, timeline, series, lanesOf(run), axis);
                fresh.draw();
                return fresh;
            },
        );
        this.plot = plot;
        this.body.style.setProperty("--top", `${plot.top}px`);
        const [from, to] = this.chosenTimes() ?? [-1, -1];
        this.showBand(plot, from, to);
    }
}
