// Draws the timeline: the stacked series, and under them the phases, the gauges and the axis.
import { lastPoint, sumOf, timeAt } from "../data/history.js";
import { themeValue } from "../ui/colours.js";
import { fitText, prepareCanvas } from "../ui/dom.js";
import { showBytes, showDuration, showRate, showValue, withoutZeros } from "../ui/figures.js";

/** @typedef {import("../data/series.js").Series} Series */
/**
 * @typedef {{ label: string, values: number[], first: number, isCounter: boolean, colour: string,
 * show: (value: number) => string }} Lane
 */

const FLAG_HEIGHT = 20;
const CHART_HEIGHT = 124;
const LANE_HEIGHT = 17;
const LANE_GAP = 3;
const AXIS_HEIGHT = 20;
const RIGHT = 6;
const MAX_LANES = 8;
const RATE_POINTS = 4;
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
export function lanesOf(run) {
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

/**
 * A round step, of which about `count` reach `top`.
 * @param {number} top
 * @param {number} count
 * @param {boolean} isBinary
 */
function roundStep(top, count, isBinary) {
    const rough = Math.max(1, top / count);
    const unit = isBinary ? 1024 ** Math.floor(Math.log2(rough) / 10) : 1;
    const power = unit * 10 ** Math.floor(Math.log10(rough / unit));
    return Math.min(
        power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10),
        isBinary ? 1024 * unit : Infinity,
    );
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

export class Plot {
    /**
     * @param {HTMLCanvasElement} canvas
     * @param {Run} run
     * @param {Timeline} timeline
     * @param {Series | undefined} series
     * @param {Lane[]} lanes
     */
    constructor(canvas, run, timeline, series, lanes) {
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
        this.endNs = Math.max(1, timeAt(run, lastPoint(run)));
        /**
         * @type {{ left: number, right: number, y: number, when: string | number }[]} The labels
         * above the
         * chart.
         */
        this.flags = [];
        context.font = `11px ${themeValue("sans")}`;
    }

    /** @param {number} ns */
    xOf(ns) {
        return this.left + ((this.right - this.left) * ns) / this.endNs;
    }

    /** @param {number} x */
    timeOf(x) {
        return this.endNs * Math.max(0, Math.min(1, (x - this.left) / (this.right - this.left)));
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
        const top = [...steps.map(({ values }) => sumOf(values)), ...between].reduce(
            (a, b) => Math.max(a, b),
            1,
        );
        const yOf = (/** @type {number} */ value) => this.base - (CHART_HEIGHT * value) / top;
        const step = roundStep(top, 5.5, metric.unit === "bytes");
        for (let value = 0; value <= top; value += step) {
            this.box("line", this.left, Math.round(yOf(value)), this.right - this.left, 1);
            const text = withoutZeros((isRate ? showRate : showValue)(value, metric.unit));
            if (value) this.write(text, this.left - 8, yOf(value), "right");
        }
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
            const x = this.xOf(startNs);
            const width = Math.max(1, this.xOf(endNs) - x - 2);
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
        this.area(colour, this.stairs(this.timeline.ns, heights), yOf(0), 0.55);
        const figure = this.hasLaneTops ? show(top) : "";
        const room = this.left - (figure ? this.context.measureText(figure).width + 14 : 4);
        this.write(fitText(this.context, [label], room), 0, y + LANE_HEIGHT / 2, "left", "soft");
        this.write(figure, this.left - 8, y + LANE_HEIGHT / 2, "right");
    }

    drawAxis() {
        const step = roundStep(this.endNs, Math.max(2, (this.right - this.left) / 70), false);
        for (let ns = 0; ns <= this.endNs; ns += step) {
            const x = Math.round(this.xOf(ns));
            this.box("line-strong", x, this.bottom, 1, 4);
            this.write(
                withoutZeros(showDuration(ns)),
                x,
                this.bottom + 12,
                x > this.right - 20 ? "right" : "center",
            );
        }
    }

    /**
     * A line through the chart, with a label if there is still room.
     * @param {string} text
     * @param {number} ns
     * @param {string | number} when
     * @param {string} colour
     */
    drawFlag(text, ns, when, colour) {
        const x = Math.round(this.xOf(ns));
        const y = when === "peak" ? this.top - FLAG_HEIGHT - 1 : 1;
        const label = fitText(this.context, [text], 160);
        const width = this.context.measureText(label).width + 12;
        const left = Math.max(this.left, Math.min(x - width / 2, this.right - width));
        this.context.globalAlpha = 0.55;
        this.box(
            colour,
            x,
            y + FLAG_HEIGHT - 3,
            1,
            when === "peak" ? 4 : this.base - FLAG_HEIGHT + 2,
        );
        this.context.globalAlpha = 1;
        if (
            this.flags.some(
                (flag) => flag.y === y && left < flag.right + 2 && left + width > flag.left - 2,
            )
        )
            return;
        this.flags.push({ left, right: left + width, y, when });
        this.box(colour, left, y, width, FLAG_HEIGHT - 3, 5);
        this.write(label, left + width / 2, y + FLAG_HEIGHT / 2 - 1, "center", "surface");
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
        for (const { label, point } of timeline.marks)
            this.drawFlag(label, timeAt(this.run, point), point, "faint");
        const peak = series?.steps.find(({ isPeak }) => isPeak);
        if (series && peak)
            this.drawFlag(
                `peak ${showSeriesValue(series, sumOf(peak.values))}`,
                peak.ns,
                "peak",
                "ink",
            );
    }
}
