// Where the threads were at a point of the timeline.

const GONE = 0;
const RUNNING = 1;

/** @typedef {{ threads: Run["threads"], isRunning: boolean, node: number }} Sighting */

/**
 * Threads in the same stack are one sighting, and running ones come first.
 * @param {Run} run
 * @param {Filter} filter
 * @param {number} point
 */
export function sightingsAt(run, filter, point) {
    const all = run.timeline?.sightings;
    if (!all) return [];
    /** @type {Map<number, number>} */
    const latest = new Map();
    for (let i = 0; i < all.point.length && all.point[i] <= point; i++)
        latest.set(all.thread[i], i);
    /** @type {Map<number, Sighting>} */
    const groups = new Map();
    for (const [thread, i] of latest) {
        if (all.activity[i] === GONE || !filter.threads[thread]) continue;
        const isRunning = all.activity[i] === RUNNING;
        const key = 2 * all.node[i] + Number(isRunning);
        const group = groups.get(key) ?? { threads: [], isRunning, node: all.node[i] };
        group.threads.push(run.threads[thread]);
        groups.set(key, group);
    }
    return [...groups.values()].sort((a, b) => Number(b.isRunning) - Number(a.isRunning));
}

/**
 * A node's stack as places by line, the innermost first.
 * @param {Run} run
 * @param {number} node
 * @param {Uint8Array} [wanted] by line; if the stack has none of them, it is whole
 */
export function stackOf({ tree, placeOf }, node, wanted) {
    const lines = [];
    for (; node; node = tree.parent[node]) lines.push(tree.line[node]);
    const kept = lines.filter((line) => wanted?.[line]);
    return (kept.length ? kept : lines).map((line) => placeOf.line[line]);
}
