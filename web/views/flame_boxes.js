// What the flame graph shows of a box: its names, figures and colour, and its tooltip.
import { amountOf, keptWhile } from "../data/analysis.js";
import { remembered } from "../data/costs.js";
import { Frame } from "../data/frames.js";
import { sumOf } from "../data/history.js";
import { amountElement, intervalElement, showShare } from "../ui/amounts.js";
import { changeColour, dimmedColour, leadColour, matchColour, placeColour } from "../ui/colours.js";
import { el } from "../ui/dom.js";
import { counted, showPercent, showValue } from "../ui/figures.js";

/** @typedef {import("../data/frames.js").Box} Box */

export class FlameBoxes {
    /** @param {App} app */
    constructor(app) {
        this.app = app;
        this.keptColours = keptWhile();
        this.keptSearch = keptWhile();
        this.keptSpread = keptWhile();
    }

    /** @param {Box} box */
    valuesOf({ frame, others }) {
        return others
            ? frame.values.map((_, side) => sumOf(others.map(({ values }) => values[side])))
            : frame.values;
    }

    /**
     * The longest first.
     * @param {Box} box
     */
    namesOf({ frame: { place }, others }) {
        const { analysis } = this.app;
        if (others || place < 0) return [others ? counted(others.length, "other place") : "All"];
        const source = analysis.by === "line" ? ` ${analysis.text(place, "source")}` : "";
        const [name, brief, tail] = /** @type {const} */ (["name", "brief", "tail"]).map((part) =>
            analysis.text(place, part),
        );
        return analysis.by === "file" || analysis.by === "module"
            ? [brief]
            : [name, brief, brief.split("::").slice(-2).join("::"), tail].map(
                  (text) => text + source,
              );
    }

    /**
     * Whether it stands for frames that are too narrow to draw, with a match at or under them.
     * @param {Box} box
     */
    hidesMatch(box) {
        return Boolean(box.others) && this.leadsToMatch(box);
    }

    /** @param {Box} box */
    showsMatch(box) {
        return box.others
            ? this.hidesMatch(box)
            : Boolean(this.app.analysis.matches?.[box.frame.place]);
    }

    /**
     * Whether there is a match at or under it.
     * @param {Box} box
     */
    leadsToMatch(box) {
        const { matches, sides, by } = this.app.analysis;
        if (!matches) return false;
        const { fromLeaf } = box.frame.shape;
        return this.keptSearch([matches, sides, fromLeaf], () => {
            const leads = sides.map((side) => side.leadsTo(by, matches, fromLeaf));
            return remembered((/** @type {Box} */ { frame: own, others }) =>
                (others ?? [own]).some((frame) => frame.reaches(matches, leads)),
            );
        })(box);
    }

    /**
     * None unless its figure is an estimate.
     * @param {Box} box
     */
    varianceOf({ frame, others }) {
        const { spread } = this.app.analysis;
        if (!spread) return undefined;
        const root = this.keptSpread(
            [spread, frame.shape],
            () => new Frame({ ...frame.shape, sides: [spread] }, undefined, -1),
        );
        return sumOf(
            (others ?? [frame]).map(({ path }) => {
                const twin = root.descend(path.map(({ place }) => place));
                return twin.path.length === path.length ? twin.values[0] : 0;
            }),
        );
    }

    /** @param {Box} box @param {Box} top of the graph */
    describe(box, top) {
        const { analysis } = this.app;
        const { frame, others } = box;
        const values = this.valuesOf(box);
        const isPlace = !others && frame.parent;
        const self = values.map(
            (value, side) => value - sumOf(frame.children.map((child) => child.values[side])),
        );
        /** @param {string} label @param {number[]} amounts */
        const row = (label, amounts) => [
            el("span", "faint", label),
            amountElement(analysis, amounts),
            el("span", "share", showShare(analysis, amounts)),
        ];
        return [
            el("p", "name", this.namesOf(box)[0]),
            isPlace &&
                analysis.by !== "line" &&
                el("p", "faint", analysis.text(frame.place, "source")),
            el(
                "div",
                "figures",
                row("Total", values),
                isPlace && !frame.shape.fromLeaf && self.some(Boolean) && row("Self", self),
            ),
            intervalElement(analysis.metric, values[0], this.varianceOf(box)),
            this.hidesMatch(box) &&
                el("p", "matched", "There are matches among them or under them."),
            analysis.comparing
                ? el(
                      "p",
                      "faint",
                      values.map((value) => showValue(value, analysis.metric.unit)).join(" → "),
                  )
                : (top.frame.parent || top.others) &&
                  box !== top &&
                  el(
                      "p",
                      "faint",
                      `${showPercent(values[0], this.valuesOf(top)[0])} of the zoomed frame`,
                  ),
        ];
    }

    /** @param {Box} box */
    colourOf(box) {
        const { analysis } = this.app;
        const { place, values, size } = box.frame;
        if (this.showsMatch(box)) return matchColour();
        if (box.others || (place < 0 && !analysis.comparing)) return dimmedColour();
        if (analysis.matches) return this.leadsToMatch(box) ? leadColour() : dimmedColour();
        if (analysis.comparing)
            return changeColour(analysis.isNoise(values) ? 0 : amountOf(values) / size);
        const { page, places } = analysis;
        const colourOfPlace = this.keptColours(
            [places, document.documentElement.dataset.theme],
            () => remembered((/** @type {number} */ other) => placeColour(page, places, other)),
        );
        return colourOfPlace(place);
    }
}
