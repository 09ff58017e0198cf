// The first view: findings, the largest places, waiting, processes, resident memory and notes.
import { followsStacks } from "../data/costs.js";
import { exactPattern } from "../data/filter.js";
import { Frame } from "../data/frames.js";
import { nearestPoint, stops, whenOf } from "../data/span.js";
import { placeBars } from "../ui/amounts.js";
import { button, card, el, fill, wideCard } from "../ui/dom.js";
import { HISTOGRAM_SCOPE, histogramsOf } from "./histograms.js";
import { holdersCard } from "./holders.js";
import { deadlockCards, locksCard, waitingCard } from "./locks.js";
import { processesCard } from "./processes.js";
import { residentCards, rssCard } from "./resident.js";
import { stacksAt } from "./stacks.js";

const MAX_PLACES = 10;
const MAX_CALLERS = 4;

/**
 * The view that shows more of a finding.
 * @param {Run} run
 * @param {Finding} finding
 * @returns {Partial<State>}
 */
function viewOf(run, { kind, name, pid, at_seconds: seconds }) {
    const filters = { process: "", thread: "", focus: "", ignore: "", search: "" };
    if (kind === "holder") return { ...filters, view: "holders", moment: "", rank: "" };
    return {
        ...filters,
        ...{ view: "flame", from: "leaf", by: "line", pool: "", zoom: "", place: "" },
        metric: run.findingMetrics[kind],
        search: exactPattern(name),
        process: pid && run.processes.length > 1 ? `${pid}` : "",
        when:
            kind === "retained" && seconds
                ? whenOf(-1, nearestPoint(run, stops(run), seconds * 1e9))
                : "",
    };
}

/** @param {App} app */
function findingsElement(app) {
    const { run } = app.analysis;
    const item = (/** @type {Finding} */ finding) =>
        el(
            "li",
            {},
            el("p", {}, finding.text),
            button("Show", () => app.set(viewOf(run, finding)), { class: "action" }),
        );
    const { findings } = run.summary;
    return (
        findings.length > 0 &&
        el(
            "section",
            { class: "findings wide", "aria-label": "Worth a look" },
            el("h2", {}, "Worth a look"),
            el("ul", {}, findings.map(item)),
        )
    );
}

/**
 * The callers through which most of a leaf's cost came.
 * @param {App} app
 * @param {Frame} leaf
 */
function mainCallers({ analysis }, leaf) {
    const names = [];
    for (
        let frame = leaf.children[0];
        frame?.size * 2 > leaf.size && names.length < MAX_CALLERS;
        frame = frame.children[0]
    ) {
        if (frame.parent && analysis.isMain(frame.parent.place)) break;
        names.push(` ← ${analysis.text(frame.place, "tail")}`);
    }
    return names.join("");
}

/** @param {App} app */
function placesCards(app) {
    const { sides, by, comparing } = app.analysis;
    const leaves =
        followsStacks(by) && !comparing && new Frame({ sides, by, fromLeaf: true }, undefined, -1);
    const sums = sides.map((side) => side.byPlace(by).self);
    /** @param {string} title @param {Numbers[]} values */
    const list = (title, values) => {
        const bars = placeBars(app.analysis, values, {
            key: title,
            count: MAX_PLACES,
            choose: (place) =>
                app.set({ view: "table", place: followsStacks(by) ? `${place}` : "" }),
            remarkOn: (place) => (leaves ? mainCallers(app, leaves.descend([place])) : ""),
            variances: app.analysis.spread?.byPlace(by).self,
        });
        return card(
            title,
            `Own cost, by ${by}`,
            bars.hasChildNodes() ? bars : el("p", "faint", "None in this selection."),
        );
    };
    const only = (/** @type {number} */ sign) =>
        sums.map((side) =>
            side.map((value, place) => (sign * (sums[1][place] - sums[0][place]) > 0 ? value : 0)),
        );
    return comparing
        ? [list("What grew", only(1)), list("What shrank", only(-1))]
        : list("Largest places", sums);
}

/** @param {App} app */
function threadsCard({ analysis }) {
    const {
        run,
        measure,
        scope: { span },
    } = analysis;
    if (span.kind !== "instant") return undefined;
    const peakPoint = (run.processes[measure.ownInstant] ?? run).peakPoint;
    const stacks = stacksAt(
        analysis,
        span.atPeak && !analysis.metric.pool ? peakPoint : span.heap.to,
        span.atPeak,
        8,
        9,
    );
    return (
        stacks.length > 0 && wideCard("Threads", "As last seen then", el("div", "stacks", stacks))
    );
}

/** @param {App} app @returns {View} */
export function overviewView(app) {
    const element = el("div", "overview");
    const update = () => {
        const { analysis } = app;
        const histograms = histogramsOf(analysis, analysis.scope.filter.rows);
        fill(
            element,
            !analysis.comparing && [findingsElement(app), deadlockCards(app)],
            placesCards(app),
            holdersCard(app),
            !analysis.comparing && [
                waitingCard(app),
                locksCard(app),
                residentCards(app),
                rssCard(app),
                threadsCard(app),
                processesCard(app),
            ],
            histograms.map((histogram) =>
                card(histogram.title, HISTOGRAM_SCOPE, histogram.element),
            ),
        );
    };
    return { element, update };
}
