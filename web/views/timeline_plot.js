// Draws the timeline: the stacked series, and under them the phases, the gauges and the axis.
import { sumOf, timeAt } from "../data/history.js";
import { themeValue } from "../ui/colours.js";
import { fitText, prepareCanvas } from "../ui/dom.js";
import { formatBytes, showRate, showTick, showValue, withoutZeros } from "../ui/figures.js";

/** @typedef {import("../data/series.js").Series} Series */
/** @typedef {import("./timeline_lanes.js").Lane} Lane */

const FLAG_HEIGHT = 20;
const FLAG_GAP = 2;
const CHART_HEIGHT = 124;
const LANE_HEIGHT = 17;
const LANE_GAP = 3;
const AXIS_HEIGHT = 20;
const RIGHT = 6;
const MAX_LANES = 8;
const LEAST_WIDTH_FOR_TOPS = 520;
const PEAK_WIDTH = 3;

/**
 * A series' custom property.
 * @param {Series} series
 * @param {number} index
 */
export function seriesProperty(series, index) {
    return index < series.places.length ? `series-${index}` : "series-other";
}

/** @param {Series} series @param {number} value */
export function showSeriesValue({ isRate, metric }, value) {
    return `${metric.estimated ? "≈" : ""}${(isRate ? showRate : showValue)(value, metric.unit)}`;
}

/**
 * A round step, of which about `count` reach `top`.
 * @param {number} top
 * @param {number} count
 * @param {boolean} isBinary
 */
function roundStep(top, count, isBinary) {
    const rough = Math.max(1, top / count);
    if (isBinary) return 2 ** Math.ceil(Math.log2(rough));
    const power = 10 ** Math.floor(Math.log10(rough));
    return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

/**
 * From the bottom: what holds longest first, so that spikes stand on it, and the others last.
 * @param {Series} series
 */
function stackingOrder({ places, steps }) {
    const areas = places.map((_, i) =>
        sumOf(steps.map(({ ns, values }, at) => values[i] * (ns - (steps[at - 1]?.ns ?? 0)))),
    );
    return [...[...places.keys()].sort((a, b) => areas[b] - areas[a]), places.length];
}

/**
 * Moves labels apart, keeping their order.
 * @param {{ left: number, width: number }[]} labels @param {number} end which none may pass
 */
function spreadOut(labels, end) {
    let edge = -Infinity;
    for (const label of labels) {
        label.left = Math.max(label.left, edge);
        edge = label.left + label.width + FLAG_GAP;
    }
    edge = end;
    for (const label of labels.toReversed()) {
        label.left = Math.min(label.left, edge - label.width);
        edge = label.left - FLAG_GAP;
    }
}

export class Plot {
    /**
     * @param {HTMLCanvasElement} canvas
     * @param {Run} run
     * @param {Timeline} timeline
     * @param {Series | undefined} series
     * @param {Lane[]} lanes
     * @param {number[]} axis the times at its ends
     */
    constructor(canvas, run, timeline, series, lanes, axis) {
        this.run = run;
        this.timeline = timeline;
        this.series = series;
        this.lanes = lanes.slice(0, MAX_LANES);
        // Marks have the first row of labels, and the peak the last.
        this.top = 2 + FLAG_HEIGHT * (timeline.marks.length ? 2 : 1);
        this.base = this.top + (series ? CHART_HEIGHT : 0);
        const laneCount = this.lanes.length + Math.sign(timeline.phases.length);
        this.bottom = this.base + LANE_GAP + laneCount * (LANE_HEIGHT + LANE_GAP);
        const { context, width } = prepareCanvas(canvas, this.bottom + AXIS_HEIGHT);
        this.context = context;
        this.hasLaneTops = width >= LEAST_WIDTH_FOR_TOPS;
        this.left = this.hasLaneTops ? 132 : 70;
        this.right = width - RIGHT;
        this.startNs = axis[0];
        this.endNs = axis[1];
        /**
         * @type {{ left: number, right: number, y: number, when: string | number }[]}
         * The labels above the chart.
         */
        this.flags = [];
        context.font = `11px ${themeValue("sans")}`;
    }

    /** @param {number} ns */
    xOf(ns) {
        return (
            this.left +
            ((this.right - this.left) * (ns - this.startNs)) / (this.endNs - this.startNs)
        );
    }

    /** @param {number} x */
    timeOf(x) {
        const share = Math.max(0, Math.min(1, (x - this.left) / (this.right - this.left)));
        return this.startNs + (this.endNs - this.startNs) * share;
    }

    /** @param {number} ns */
    shows(ns) {
        return ns >= this.startNs && ns <= this.endNs;
    }

    /**
     * Draws nothing beyond the ends of the axis.
     * @param {() => void} draw
     */
    within(draw) {
        const { context, left, right } = this;
        context.save();
        context.beginPath();
        context.rect(left, this.top - 1, right - left + PEAK_WIDTH / 2, this.bottom);
        context.clip();
        draw();
        context.restore();
    }

    /**
     * @param {string} text
     * @param {number} x
     * @param {number} y
     * @param {CanvasTextAlign} align
     * @param {string} colour
     */
    write(text, x, y, align, colour = "faint") {
        this.context.textAlign = align;
        this.context.fillStyle = themeValue(colour);
        this.context.fillText(text, x, y);
    }

    /**
     * @param {string} colour
     * @param {number} x
     * @param {number} y
     * @param {number} width
     * @param {number} height
     * @param {number} radius
     */
    box(colour, x, y, width, height, radius = 0) {
        this.context.fillStyle = themeValue(colour);
        this.context.beginPath();
        this.context.roundRect(x, y, width, height, radius);
        this.context.fill();
    }

    /**
     * Fills the shape between an outline and a base line.
     * @param {string} colour
     * @param {number[][]} outline
     * @param {number} base
     * @param {number} alpha
     */
    area(colour, outline, base, alpha = 1) {
        const { context } = this;
        context.beginPath();
        context.moveTo(outline[0][0], base);
        for (const [x, y] of outline) context.lineTo(x, y);
        context.lineTo(outline[outline.length - 1][0], base);
        context.globalAlpha = alpha;
        context.fillStyle = themeValue(colour);
        context.fill();
        context.globalAlpha = 1;
    }

    /**
     * Each height holds over the stretch since the time before.
     * @param {ArrayLike<number>} times
     * @param {number[]} heights
     */
    stairs(times, heights) {
        return heights.flatMap((y, i) => [
            [this.xOf(times[i - 1] ?? 0), y],
            [this.xOf(times[i]), y],
        ]);
    }

    /** @param {Series} series */
    drawSeries(series) {
        const { steps, isRate, isWholeHeap, metric } = series;
        const between = isWholeHeap ? [...this.timeline.heap] : [];
        /** @param {number[]} values @param {ArrayLike<number>} times of which the next counts too */
        const inSight = (values, times) =>
            values.filter((_, i) => times[i] >= this.startNs && (times[i - 1] ?? 0) <= this.endNs);
        const times = steps.map(({ ns }) => ns);
        const totals = steps.map(({ values }) => sumOf(values));
        const top = [...inSight(totals, times), ...inSight(between, this.timeline.ns)].reduce(
            (a, b) => Math.max(a, b),
            1,
        );
        const yOf = (/** @type {number} */ value) => this.base - (CHART_HEIGHT * value) / top;
        const step = roundStep(top, 5.5, metric.unit === "bytes");
        for (let value = 0; value <= top; value += step) {
            this.box("line", this.left, Math.round(yOf(value)), this.right - this.left, 1);
            const isSize = metric.unit === "bytes" && !isRate;
            const text = withoutZeros(
                isSize
                    ? formatBytes(value, 1)
                    : (isRate ? showRate : showValue)(value, metric.unit),
            );
            if (value) this.write(text, this.left - 8, yOf(value), "right");
        }
        this.within(() => this.drawAreas(series, between, yOf));
    }

    /** @param {Series} series @param {number[]} between @param {(value: number) => number} yOf */
    drawAreas(series, between, yOf) {
        const { steps, isRate, isWholeHeap } = series;
        if (isWholeHeap)
            this.area(
                "series-other",
                this.stairs(this.timeline.ns, between.map(yOf)),
                this.base,
                0.4,
            );
        const times = steps.map(({ ns }) => ns);
        const peak = steps.findIndex(({ isPeak }) => isPeak);
        const order = stackingOrder(series);
        for (let count = order.length; count > 0; count--) {
            const below = order.slice(0, count);
            const heights = steps.map(({ values }) => yOf(sumOf(below.map((i) => values[i]))));
            const outline = isRate
                ? this.stairs(times, heights)
                : heights.map((y, i) => [this.xOf(times[i]), y]);
            const colour = seriesProperty(series, order[count - 1]);
            this.area(colour, outline, this.base);
            // The peak may have lasted no time at all.
            if (peak >= 0)
                this.box(
                    colour,
                    outline[peak][0] - PEAK_WIDTH / 2,
                    heights[peak],
                    PEAK_WIDTH,
                    this.base - heights[peak],
                );
        }
    }

    /** @param {number} y */
    drawPhases(y) {
        this.write("Phase", 0, y + LANE_HEIGHT / 2, "left", "soft");
        for (const { name, brief, tail, startNs, endNs } of this.timeline.phases) {
            if (endNs < this.startNs || startNs > this.endNs) continue;
            const x = Math.max(this.left, this.xOf(startNs));
            const width = Math.max(1, Math.min(this.right, this.xOf(endNs)) - x - 2);
            this.box("phase", x, y, width, LANE_HEIGHT, 4);
            this.write(
                fitText(this.context, [name, brief, tail], width - 10),
                x + 6,
                y + LANE_HEIGHT / 2 + 0.5,
                "left",
                "ink",
            );
        }
    }

    /** @param {Lane} lane @param {number} y */
    drawLane({ label, values, first, isCounter, colour, show }, y) {
        const top = values.reduce((a, b) => Math.max(a, b));
        const low = values.reduce((a, b) => Math.min(a, b), 0);
        const yOf = (/** @type {number} */ value) =>
            y + LANE_HEIGHT * (1 - (value - low) / (Math.max(top, 0) - low || 1));
        this.box("sunken", this.left, y, this.right - this.left, LANE_HEIGHT, 3);
        // A counter's value holds from its point on, and the others' up to theirs.
        const heights = values.map((_, i) =>
            yOf(isCounter ? (i > first ? values[i - 1] : 0) : values[i]),
        );
        this.within(() => this.area(colour, this.stairs(this.timeline.ns, heights), yOf(0), 0.55));
        const figure = this.hasLaneTops ? show(top) : "";
        const room = this.left - (figure ? this.context.measureText(figure).width + 14 : 4);
        this.write(fitText(this.context, [label], room), 0, y + LANE_HEIGHT / 2, "left", "soft");
        this.write(figure, this.left - 8, y + LANE_HEIGHT / 2, "right");
    }

    drawAxis() {
        const step = roundStep(
            this.endNs - this.startNs,
            Math.max(2, (this.right - this.left) / 80),
            false,
        );
        for (let ns = Math.ceil(this.startNs / step) * step; ns <= this.endNs; ns += step) {
            const x = Math.round(this.xOf(ns));
            this.box("line-strong", x, this.bottom, 1, 4);
            this.write(
                showTick(ns, step),
                x,
                this.bottom + 12,
                x > this.right - 20 ? "right" : "center",
            );
        }
    }

    /**
     * A row of labels, each with a line to its time. Close ones move aside. If they do not all fit,
     * those that would overlap keep only their line.
     * @param {{ text: string, ns: number, when: string | number }[]} all in order of time
     * @param {number} y @param {number} end of the lines @param {string} colour
     */
    drawFlags(all, y, end, colour) {
        const { context } = this;
        const flags = all
            .filter(({ ns }) => this.shows(ns))
            .map(({ text, ns, when }) => {
                const label = fitText(context, [text], 160);
                const [x, width] = [
                    Math.round(this.xOf(ns)),
                    context.measureText(label).width + 12,
                ];
                const left = Math.max(this.left, Math.min(x - width / 2, this.right - width));
                return { label, when, x, width, left };
            });
        const allFit = sumOf(flags.map(({ width }) => width + FLAG_GAP)) <= this.right - this.left;
        if (allFit) spreadOut(flags, this.right);
        for (const { label, when, x, width, left } of flags) {
            const bottom = y + FLAG_HEIGHT - 3;
            const anchor = Math.max(left + 4, Math.min(x, left + width - 4));
            context.globalAlpha = 0.55;
            this.box(colour, x, bottom, 1, end - bottom);
            this.box(colour, Math.min(x, anchor), bottom, Math.abs(x - anchor), 1);
            context.globalAlpha = 1;
            const before = this.flags.at(-1);
            if (!allFit && before?.y === y && left < before.right + FLAG_GAP) continue;
            this.flags.push({ left, right: left + width, y, when });
            this.box(colour, left, y, width, FLAG_HEIGHT - 3, 5);
            this.write(label, left + width / 2, y + FLAG_HEIGHT / 2 - 1, "center", "surface");
        }
    }

    /**
     * The mark's point, or "peak", whose label is at a position.
     * @param {number} x
     * @param {number} y
     */
    flagAt(x, y) {
        return this.flags.find(
            (flag) => x >= flag.left && x <= flag.right && y >= flag.y && y < flag.y + FLAG_HEIGHT,
        )?.when;
    }

    /** @param {number} x @param {number} y */
    phaseAt(x, y) {
        const isInStrip = y > this.base + LANE_GAP && y < this.base + 2 * LANE_GAP + LANE_HEIGHT;
        return this.timeline.phases.find(
            ({ startNs, endNs }) => isInStrip && x >= this.xOf(startNs) && x <= this.xOf(endNs),
        );
    }

    draw() {
        const { series, timeline } = this;
        if (series) this.drawSeries(series);
        let y = this.base + 2 * LANE_GAP - 1;
        if (timeline.phases.length) {
            this.drawPhases(y);
            y += LANE_HEIGHT + LANE_GAP;
        }
        this.lanes.forEach((lane, i) => this.drawLane(lane, y + i * (LANE_HEIGHT + LANE_GAP)));
        this.drawAxis();
        const marks = timeline.marks.map(({ label, point }) => ({
            text: label,
            ns: timeAt(this.run, point),
            when: point,
        }));
        this.drawFlags(marks, 1, this.base, "faint");
        if (!series?.highest) return;
        const { ns, values, point } = series.highest;
        const text = `${point === undefined ? "peak" : "highest"} ${showSeriesValue(series, sumOf(values))}`;
        this.drawFlags(
            [{ text, ns, when: point ?? "peak" }],
            this.top - FLAG_HEIGHT - 1,
            this.top,
            "ink",
        );
    }
}
