// The part of the run that the timeline shows. It changes no figure.
import { lastPoint, timeAt } from "./history.js";

export const WHOLE_AXIS = "all";
const LEAST_AXIS_NS = 10_000;
const BRIEF_SHARE = 0.5;
const MARGIN_SHARE = 0.1;

/** @param {Run} run */
export function wholeAxis(run) {
    return [0, Math.max(1, timeAt(run, lastPoint(run)))];
}

/**
 * An axis of about this length and start that lies within the run.
 * @param {Run} run @param {number} start @param {number} length
 */
export function fitAxis(run, start, length) {
    const [, end] = wholeAxis(run);
    const fitting = Math.round(Math.min(end, Math.max(LEAST_AXIS_NS, length)));
    const from = Math.round(Math.max(0, Math.min(start - (fitting - length) / 2, end - fitting)));
    return [from, from + fitting];
}

/**
 * With a little room on either side.
 * @param {Run} run @param {number} from @param {number} to
 */
export function axisAround(run, from, to) {
    const margin = (to - from) * MARGIN_SHARE;
    return fitAxis(run, from - margin, to - from + 2 * margin);
}

/**
 * From the first start of a selected process to the last end.
 * @param {Run} run @param {Filter} filter
 */
export function lifeOfSelection(run, filter) {
    let [start, end] = [Infinity, 0];
    for (const { image, start_seconds: born, end_seconds: died } of run.summary.processes)
        if (filter.processes[image])
            [start, end] = [Math.min(start, born * 1e9), Math.max(end, died * 1e9)];
    return [start, end];
}

/**
 * The times at its ends. Unless the state says which, it fits the chosen processes if they are
 * brief.
 * @param {Run} run @param {Filter} filter @param {string} axis
 */
export function findAxis(run, filter, axis) {
    const [, from, to] = (/^(\d{1,18})-(\d{1,18})$/.exec(axis) ?? []).map(Number);
    if (from < to) return fitAxis(run, from, to - from);
    const whole = wholeAxis(run);
    const [start, end] = lifeOfSelection(run, filter);
    const isBrief = filter.byProcess && start < end && end - start < BRIEF_SHARE * whole[1];
    return isBrief && axis !== WHOLE_AXIS ? axisAround(run, start, end) : whole;
}
