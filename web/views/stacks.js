// The threads' stacks at an instant, for the timeline's tooltip and the overview.
import { sightingsAt, stackOf } from "../data/sightings.js";
import { placeLabel } from "../ui/amounts.js";
import { el } from "../ui/dom.js";
import { counted } from "../ui/figures.js";

/** @typedef {import("../data/analysis.js").Analysis} Analysis */

/**
 * The runtime's frames above main are left out.
 * @param {Analysis} analysis
 * @param {Child} heading
 * @param {number} node
 * @param {number} depth
 */
function stackElement(analysis, heading, node, depth) {
    const all = stackOf(analysis.run, node, analysis.myLines);
    const places = all.slice(
        0,
        all.findIndex((place) => analysis.isMain(place, "line")) + 1 || all.length,
    );
    const shown = places.slice(0, places.length > depth + 1 ? depth : places.length);
    return el(
        "div",
        "stack",
        el("p", {}, heading),
        el(
            "ol",
            {},
            shown.map((place) => el("li", {}, placeLabel(analysis, place, "line"))),
            shown.length < places.length &&
                el("li", "faint", counted(places.length - shown.length, "more caller")),
        ),
    );
}

/**
 * @param {Analysis} analysis
 * @param {number} point
 * @param {boolean} isPeak
 * @param {number} count of stacks
 * @param {number} depth of each
 */
export function stacksAt(analysis, point, isPeak, count, depth) {
    const {
        run,
        scope: { filter },
        metric,
    } = analysis;
    const sightings = sightingsAt(run, filter, point);
    const peakNode =
        isPeak && !filter.byProcess && !filter.ignores && !metric.pool && run.timeline?.peakNode;
    const rest = sightings.slice(count).reduce((sum, { threads }) => sum + threads.length, 0);
    const stacks = sightings.slice(0, count).map(({ threads, isRunning, node }) => {
        const [{ name, id, process }] = threads;
        const title = `${name || run.processes[process].label}${threads.length > 1 ? ` and ${counted(threads.length - 1, "other")}` : ` ${id}`}`;
        const state = isRunning ? "running" : "blocked";
        return stackElement(
            analysis,
            [el("b", {}, title), el("span", `badge ${state}`, state)],
            node,
            depth,
        );
    });
    if (peakNode)
        stacks.unshift(
            stackElement(
                analysis,
                el("b", {}, "The allocation that made the peak"),
                peakNode,
                depth,
            ),
        );
    return rest ? [...stacks, el("p", "faint", counted(rest, "more thread"))] : stacks;
}
