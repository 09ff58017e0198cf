// The panel beside the flame graph and the table: one place, its callers and its callees.
import { keptWhile } from "../data/analysis.js";
import { exactPattern } from "../data/filter.js";
import { amountElement, intervalElement, placeBars, showShare } from "../ui/amounts.js";
import { button, el, fill } from "../ui/dom.js";
import { histogramsOf } from "./histograms.js";
import { findExcerpt } from "./source.js";

const MAX_NEIGHBOURS = 7;
const MAX_LARGEST = 18;

/** @param {App} app @param {number} place */
function actions(app, place) {
    const { analysis, state } = app;
    const name = analysis.text(place);
    /** @param {string} label @param {string} title @param {Partial<State>} changes */
    const action = (label, title, changes) =>
        button(label, () => app.set(changes), { class: "action", title });
    const isFunction = (analysis.by === "function" || analysis.by === "line") && name !== "[other]";
    return el(
        "p",
        "actions",
        isFunction &&
            action("Focus", "Only the stacks that pass through this function", {
                focus: exactPattern(name),
            }),
        isFunction &&
            action("Ignore", "Leave out the stacks that pass through this function", {
                ignore: exactPattern(name),
                place: "",
                zoom: "",
            }),
        state.view !== "flame" &&
            action("Flame graph", "Find it in the flame graph", {
                view: "flame",
                search: exactPattern(name),
                zoom: "",
            }),
        isFunction &&
            findExcerpt(analysis, place) &&
            action("Source", "Its lines and their costs", { view: "source" }),
    );
}

/** @param {App} app @param {number} place */
function describePlace(app, place) {
    const { analysis } = app;
    const { by, sides, costs, metric } = analysis;
    const variances = analysis.comparing ? undefined : costs.variancesByPlace(by);
    /** @param {string} label @param {keyof Sums} kind */
    const figure = (label, kind) => {
        const values = analysis.costsOf(place, kind);
        const interval = intervalElement(metric, values[0], variances?.[kind][place]);
        return el(
            "div",
            {},
            el("span", "faint", label),
            amountElement(analysis, values),
            el("span", "share", showShare(analysis, values)),
            interval,
        );
    };
    const neighbours = sides.map((side) => side.neighbours(by, place));
    /** @param {string} title @param {Numbers[]} sums */
    const list = (title, sums) => {
        const bars = placeBars(app, sums, MAX_NEIGHBOURS);
        return (
            bars.hasChildNodes() &&
            el("section", { "aria-label": title }, el("h3", {}, title), bars)
        );
    };
    const line = analysis.places.line[place];
    const whole = analysis.scope.span.kind !== "run" && el("small", {}, "whole run");
    return [
        el(
            "h2",
            {},
            analysis.text(place),
            button("×", () => app.set({ place: "" }), { class: "icon", "aria-label": "Close" }),
        ),
        el(
            "p",
            "path",
            `${analysis.text(place, "file") || analysis.text(place, "module")}${line ? `:${line}` : ""}`,
        ),
        el("div", "pair", figure("Self", "self"), figure("With callees", "total")),
        actions(app, place),
        list(
            "Callers",
            neighbours.map(({ callers }) => callers),
        ),
        list(
            "Callees",
            neighbours.map(({ callees }) => callees),
        ),
        histogramsOf(analysis, costs.rowsThrough(analysis.scope.filter, by, place)).map(
            ({ title, element }) => [el("h3", {}, title, whole), element],
        ),
    ];
}

/** @param {App} app @returns {View} */
export function detailsView(app) {
    const element = el("aside", { class: "details", "aria-label": "Details" });
    const keptLargest = keptWhile();
    const update = () => {
        const { selected, sides, by, comparing } = app.analysis;
        element.classList.toggle("idle", selected < 0);
        element.hidden = selected < 0 && app.state.view !== "flame";
        if (selected >= 0) fill(element, describePlace(app, selected));
        else if (!element.hidden)
            fill(
                element,
                el("h3", {}, comparing ? "Largest changes" : "Largest own costs"),
                keptLargest([sides, by], () =>
                    placeBars(
                        app,
                        sides.map((side) => side.byPlace(by).self),
                        MAX_LARGEST,
                    ),
                ),
            );
    };
    return { element, update };
}
