// Costs and places as elements, the same in every view.
import { amountOf, rankPlaces } from "../data/analysis.js";
import { sumOf } from "../data/history.js";
import { intervalOf } from "../data/uncertainty.js";
import { button, el, fill, percentOf } from "./dom.js";
import {
    counted,
    showChange,
    showExact,
    showGrowth,
    showPercent,
    showRange,
    showValue,
} from "./figures.js";

/** @typedef {import("../data/analysis.js").Analysis} Analysis */

const GROWTH = 4; // of a list, each time that its rest is opened

/**
 * A cost, or with two sides its change.
 * @param {Metric} metric
 * @param {number[]} values
 */
export function showAmount({ unit, estimated }, values) {
    return `${estimated ? "≈" : ""}${(values.length > 1 ? showChange : showValue)(amountOf(values), unit)}`;
}

/**
 * Its share of the total, or how it grew.
 * @param {Analysis} analysis
 * @param {number[]} values
 */
export function showShare(analysis, values) {
    if (!analysis.comparing) return showPercent(values[0], analysis.measure.total);
    return amountOf(values) && analysis.isNoise(values) ? "noise" : showGrowth(values);
}

/**
 * The class that colours a change.
 * @param {Analysis} analysis
 * @param {number[]} values
 */
export function trendOf(analysis, values) {
    if (!analysis.comparing) return "";
    return !amountOf(values) || analysis.isNoise(values)
        ? "steady"
        : amountOf(values) > 0
          ? "more"
          : "less";
}

/**
 * With the exact figure at hand.
 * @param {Analysis} analysis
 * @param {number[]} values
 */
export function amountElement(analysis, values) {
    const title = values.map((value) => showExact(value, analysis.metric.unit)).join(" → ");
    const attributes = {
        class: `amount ${trendOf(analysis, values)}`,
        title,
        "data-values": values.join(" "),
    };
    return el("span", attributes, showAmount(analysis.metric, values));
}

/**
 * The range of an estimate; nothing for other figures.
 * @param {Metric} metric
 * @param {number} value
 * @param {number | undefined} variance
 */
export function intervalElement(metric, value, variance) {
    if (variance === undefined) return undefined;
    const { low, high } = intervalOf(metric, value, variance);
    const attributes = {
        class: "interval",
        title: "Holds the exact figure 19 times in 20",
        "data-values": `${low} ${high}`,
    };
    return el("span", attributes, showRange(low, high, metric.unit));
}

/**
 * Its name, with its scopes and template arguments fainter, and then where it is.
 * @param {Analysis} analysis
 * @param {number} place
 * @param {Grouping} by
 * @param {string} remark
 */
export function placeLabel(analysis, place, by = analysis.by, remark = "") {
    const name = analysis.text(place, "name", by);
    const tail = analysis.text(place, "tail", by);
    const start = name.endsWith(tail) ? name.length - tail.length : name.lastIndexOf(`${tail}<`);
    const line = analysis.page.places[by].line[place];
    // A process or a module may go by an alias.
    const whole = by === "function" || by === "line" ? name : tail;
    const parts =
        start < 0 ? ["", whole, ""] : [name.slice(0, start), tail, name.slice(start + tail.length)];
    return el(
        "span",
        { class: "place", title: name },
        parts.map((part, i) => part && el("span", ["scopes", "tail", "arguments"][i], part)),
        line > 0 && el("span", "line", `:${line}`),
        by === "line" && analysis.isRemoved(place) && el("span", "badge", "only in the base"),
        el("span", "where", analysis.text(place, "source", by), remark),
    );
}

/**
 * @typedef {object} BarOptions
 * @property {string} key tells its buttons from those of other lists
 * @property {number} count how many are shown at first
 * @property {(place: number) => void} choose
 * @property {(place: number) => string} [remarkOn]
 * @property {Numbers} [variances] by place, of estimates
 */

/**
 * The largest of some places as bars, and one row for the rest, which opens.
 * @param {Analysis} analysis @param {Numbers[]} sides by place @param {BarOptions} options
 */
export function placeBars(analysis, sides, { key, count, choose, remarkOn, variances }) {
    const ranked = rankPlaces(sides);
    const valuesOf = (/** @type {number} */ place) => sides.map((side) => side[place]);
    const largest = Math.abs(amountOf(valuesOf(ranked[0])));
    const cells = (/** @type {number[]} */ values) => [
        amountElement(analysis, values),
        el("span", "share", showShare(analysis, values)),
    ];
    const bar = (/** @type {number} */ place) => {
        const values = valuesOf(place);
        const label = placeLabel(analysis, place, analysis.by, remarkOn?.(place));
        const style = { "--share": percentOf(amountOf(values) / largest) };
        return el(
            "li",
            { class: trendOf(analysis, values), style },
            button([cells(values), label], () => choose(place), { "data-key": `${key} ${place}` }),
            intervalElement(analysis.metric, values[0], variances?.[place]),
        );
    };
    const list = el("ol", "bars");
    const show = (/** @type {number} */ shown) => {
        const rest = ranked.slice(shown);
        const values = sides.map((side) => sumOf(rest.map((place) => side[place])));
        const showMore = () =>
            show(shown * GROWTH)
                .children[shown].querySelector("button")
                ?.focus();
        return fill(
            list,
            ranked.slice(0, shown).map(bar),
            rest.length > 0 &&
                el(
                    "li",
                    "rest",
                    button([cells(values), counted(rest.length, "other place")], showMore),
                ),
        );
    };
    return show(count);
}
