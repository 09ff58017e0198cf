// The panel beside the flame graph and the table: one place, its callers and its callees.
import { keptWhile, rankPlaces } from "../data/analysis.js";
import { exactPattern, withPattern } from "../data/filter.js";
import { amountElement, intervalElement, placeBars, placeLabel, showShare } from "../ui/amounts.js";
import { button, el, fill } from "../ui/dom.js";
import { HISTOGRAM_SCOPE, histogramsOf } from "./histograms.js";
import { findInstructions } from "./instructions.js";
import { findExcerpt } from "./source.js";

/** @typedef {import("../data/analysis.js").Analysis} Analysis */

const MAX_NEIGHBOURS = 7;
const MAX_LARGEST = 18;
const MAX_TRAIL = 500;

/**
 * What --focus, --ignore and the search take for a function or a line. A line of the base has
 * another number in the new profile, so a comparison goes by function.
 * @param {Analysis} analysis @param {number} place
 */
function patternOf(analysis, place) {
    const { page, places, comparing } = analysis;
    const [file, line] = [analysis.text(place, "file"), places.line[place]];
    if (!line || !file || comparing)
        return { what: "function", pattern: exactPattern(analysis.text(place)) };
    const name = file.slice(file.lastIndexOf("/") + 1);
    const isAmbiguous = page.places.file.file.some(
        (id) => page.texts[id] !== file && `/${page.texts[id]}`.endsWith(`/${name}`),
    );
    return { what: "line", pattern: `${isAmbiguous ? file.replace(/^\//, "") : name}:${line}` };
}

/** @param {App} app @param {number} place */
function actions(app, place) {
    const { analysis, state } = app;
    const { what, pattern } = patternOf(analysis, place);
    /** @param {string} label @param {string} title @param {Partial<State>} changes */
    const action = (label, title, changes) =>
        button(label, () => app.set(changes), { class: "action", title, "data-key": label });
    const isFunction =
        (analysis.by === "function" || analysis.by === "line") &&
        analysis.text(place) !== "[other]";
    return el(
        "p",
        "actions",
        isFunction &&
            action("Focus", `Only the stacks that pass through this ${what}`, {
                focus: withPattern(state.focus, pattern),
            }),
        isFunction &&
            action("Ignore", `Leave out the stacks that pass through this ${what}`, {
                ignore: withPattern(state.ignore, pattern),
                place: "",
                zoom: "",
            }),
        state.view !== "flame" &&
            action("Flame graph", "Find it in the flame graph", {
                view: "flame",
                search: pattern,
                zoom: "",
            }),
        isFunction &&
            findExcerpt(analysis, place) &&
            action("Source", "Its lines and their costs", { view: "source", code: "" }),
        findInstructions(analysis, place).length > 0 &&
            action("Instructions", "Its instructions and their costs", {
                view: "source",
                code: "asm",
            }),
    );
}

/**
 * Climbs from a place for as long as `next` names a caller through which any of its cost came.
 * @param {Analysis} analysis @param {number} place
 * @param {(callers: Numbers[], depth: number) => number | undefined} next
 */
function climb({ sides, spread, by }, place, next) {
    const climbers = sides.map((side) => side.climber(by, place));
    const climbSpread = spread?.climber(by, place);
    const steps = [];
    for (let at = place; ;) {
        const callers = climbers.map((climber) => climber(at));
        const variances = climbSpread?.(at);
        /** @type {number} */
        const caller = next(callers, steps.length) ?? -1;
        const values = callers.map((side) => side[caller]);
        if (!values.some(Boolean) || steps.length === MAX_TRAIL)
            return { steps, callers, variances };
        steps.push({ place: (at = caller), values });
    }
}

/**
 * The trail of callers that was followed, and those of its last. All figures are parts of the
 * chosen place's cost.
 * @param {App} app @param {number} place
 */
function callersSection(app, place) {
    const { analysis, state } = app;
    const asked = state.trail ? state.trail.split(".").map(Number) : [];
    const { steps, callers, variances } = climb(analysis, place, (_, depth) => asked[depth]);
    const trail = steps.map((step) => step.place);
    const follow = (/** @type {number[]} */ places) => app.set({ trail: places.join(".") });
    const followLargest = () => {
        const all = climb(analysis, place, (sums, depth) => trail[depth] ?? rankPlaces(sums)[0]);
        const places = all.steps.map((step) => step.place);
        const main = places.findIndex((one, i) => i >= trail.length && analysis.isMain(one));
        follow(main < 0 ? places : places.slice(0, main + 1));
    };
    const next = placeBars(analysis, callers, {
        key: "caller",
        count: MAX_NEIGHBOURS,
        choose: (caller) => follow([...trail, caller]),
        variances,
    });
    const stepElement = (/** @type {(typeof steps)[number]} */ step, /** @type {number} */ i) =>
        el(
            "li",
            {},
            button(
                [
                    amountElement(analysis, step.values),
                    el("span", "share", showShare(analysis, step.values)),
                    placeLabel(analysis, step.place),
                ],
                () => follow(trail.slice(0, i)),
                { title: "Take this step back", "data-key": `step ${i}` },
            ),
            button("→", () => app.set({ place: `${step.place}` }), {
                class: "link",
                "aria-label": `Choose ${analysis.text(step.place)}`,
                title: "Choose this place",
            }),
        );
    const hasNext = next.hasChildNodes();
    return (
        (hasNext || steps.length > 0) &&
        el(
            "section",
            { "aria-label": "Callers" },
            el(
                "h3",
                {},
                steps.length ? "Called through" : "Callers",
                hasNext &&
                    button("Follow the largest", followLargest, {
                        class: "link",
                        "data-key": "climb",
                    }),
            ),
            steps.length > 0 && el("ol", "bars trail", steps.map(stepElement)),
            hasNext && [steps.length > 0 && el("h3", {}, "and from"), next],
        )
    );
}

/** @param {App} app @param {number} place */
function describePlace(app, place) {
    const { analysis } = app;
    const { by, sides, costs, spread, metric } = analysis;
    /** @param {string} label @param {keyof Sums} kind */
    const figure = (label, kind) => {
        const values = analysis.costsOf(place, kind);
        return el(
            "div",
            {},
            el("span", "faint", label),
            amountElement(analysis, values),
            el("span", "share", showShare(analysis, values)),
            intervalElement(metric, values[0], spread?.byPlace(by)[kind][place]),
        );
    };
    const callees = placeBars(
        analysis,
        sides.map((side) => side.callees(by, place)),
        {
            key: "callee",
            count: MAX_NEIGHBOURS,
            choose: (callee) => app.set({ place: `${callee}` }),
            variances: spread?.callees(by, place),
        },
    );
    const line = analysis.places.line[place];
    const name = el(
        "span",
        { class: "clamped", title: analysis.text(place) },
        analysis.text(place),
    );
    name.addEventListener("click", () => name.classList.remove("clamped"));
    return [
        el(
            "h2",
            {},
            name,
            button("×", () => app.set({ place: "" }), { class: "icon", "aria-label": "Close" }),
        ),
        el(
            "p",
            "path",
            `${analysis.text(place, "file") || analysis.text(place, "module")}${line ? `:${line}` : ""}`,
        ),
        el("div", "pair", figure("Self", "self"), figure("With callees", "total")),
        actions(app, place),
        callersSection(app, place),
        callees.hasChildNodes() &&
            el("section", { "aria-label": "Callees" }, el("h3", {}, "Callees"), callees),
        histogramsOf(analysis, costs.rowsThrough(analysis.scope.filter, by, place)).map(
            ({ title, element }) => [
                el("h3", {}, title, el("small", {}, HISTOGRAM_SCOPE)),
                element,
            ],
        ),
    ];
}

/** @param {App} app @returns {View} */
export function detailsView(app) {
    const element = el("aside", { class: "details", "aria-label": "Details" });
    const keptLargest = keptWhile();
    const keptScroll = keptWhile();
    const update = () => {
        const { analysis } = app;
        const { selected, sides, by, comparing } = analysis;
        element.classList.toggle("idle", selected < 0);
        element.hidden = selected < 0 && app.state.view !== "flame";
        if (selected >= 0) fill(element, describePlace(app, selected));
        else if (!element.hidden)
            fill(
                element,
                el("h3", {}, comparing ? "Largest changes" : "Largest own costs"),
                keptLargest([sides, by], () =>
                    placeBars(
                        analysis,
                        sides.map((side) => side.byPlace(by).self),
                        {
                            key: "largest",
                            count: MAX_LARGEST,
                            choose: (place) => app.set({ place: `${place}` }),
                            variances: analysis.spread?.byPlace(by).self,
                        },
                    ),
                ),
            );
        keptScroll([selected], () => (element.scrollTop = 0));
    };
    return { element, update };
}
