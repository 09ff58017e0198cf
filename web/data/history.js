// Each row's value at a point of the timeline, as in src/query/select/history.c.

export const HAS_HEAP = 4;
export const HAS_SAMPLES = 8;
export const POOL_TOP = 32;
const NS_PER_MS = 1e6;

/** @param {Run} run @param {number} point */
export function timeAt(run, point) {
    return run.timeline?.ns[point] ?? 0;
}

/** @param {Run} run */
export function lastPoint(run) {
    return (run.timeline?.ns.length ?? 0) - 1;
}

/** @param {Run} run @param {string} name @param {string} pool */
export function findMetric(run, name, pool) {
    return run.metrics.find((metric) => metric.name === name && metric.pool === pool);
}

/** @param {Run} run @param {Role} role @param {string} pool */
export function findByRole(run, role, pool) {
    return run.metrics.find((metric) => metric[role] && metric.pool === pool);
}

/** @param {ArrayLike<number>} values */
export function sumOf(values) {
    let sum = 0;
    for (let i = 0; i < values.length; i++) sum += values[i];
    return sum;
}

/**
 * By row, the sum of its changes up to a point.
 * @param {Run} run
 * @param {Column} column
 * @param {number | Int32Array} upTo the point, or by row its own
 */
export function sumChanges(run, { changes }, upTo) {
    const { starts, keys } = run.changes;
    const values = new Float64Array(starts.length - 1);
    for (let row = 0; changes && row < values.length; row++) {
        const point = typeof upTo === "number" ? upTo : upTo[row];
        for (let i = starts[row]; i < starts[row + 1] && keys[i] <= point; i++)
            values[row] += changes[i];
    }
    return values;
}

/**
 * Bytes that became live at a point count from then on. Byte-nanoseconds would soon pass 2^53, so
 * whole milliseconds are summed apart from the rest.
 * @param {Run} run @param {Numbers} live its changes @param {number} point @param {Numbers} values
 */
function addHolding(run, live, point, values) {
    const { starts, keys } = run.changes;
    const now = timeAt(run, point);
    for (let row = 0; row < values.length; row++) {
        let rest = 0;
        for (let i = starts[row]; i < starts[row + 1] && keys[i] <= point; i++) {
            const ns = now - timeAt(run, keys[i]);
            const ms = Math.floor(ns / NS_PER_MS);
            values[row] += live[i] * ms;
            rest += live[i] * (ns - ms * NS_PER_MS);
        }
        values[row] += Math.floor(rest / NS_PER_MS);
    }
}

/**
 * The metric must have a source.
 * @param {Run} run
 * @param {Metric} metric
 * @param {number} point
 */
export function historyAt(run, metric, point) {
    const column = run.columns[metric.source];
    const values = sumChanges(run, column, point);
    const live = column.history === "spacetime" && findByRole(run, "isLive", metric.pool);
    const held = live ? run.columns[live.column].changes : undefined;
    if (held) addHolding(run, held, point, values);
    const isLevel = column.history === "level";
    for (let row = 0; row < values.length; row++)
        values[row] = Math.max(
            0,
            isLevel ? values[row] : Math.min(values[row], column.values[row]),
        );
    return values;
}

/** @type {WeakMap<Run, Cells & { rows: Int32Array }>} */
const indexes = new WeakMap();

/**
 * The changes by point: `keys` index a column's changes, and `rows` are theirs.
 * @param {Run} run
 */
function changesByPoint(run) {
    const known = indexes.get(run);
    if (known) return known;
    const { starts: rowStarts, keys: points } = run.changes;
    const starts = new Int32Array(lastPoint(run) + 2);
    for (let i = 0; i < points.length; i++) starts[points[i] + 1]++;
    for (let point = 1; point < starts.length; point++) starts[point] += starts[point - 1];
    const index = {
        starts,
        keys: new Int32Array(points.length),
        rows: new Int32Array(points.length),
    };
    const next = starts.slice();
    for (let row = 0; row < rowStarts.length - 1; row++) {
        for (let i = rowStarts[row]; i < rowStarts[row + 1]; i++) {
            const slot = next[points[i]]++;
            index.keys[slot] = i;
            index.rows[slot] = row;
        }
    }
    indexes.set(run, index);
    return index;
}

/** Goes through the points in order, and keeps a sum of changes for each group of rows. */
export class HistoryWalk {
    /**
     * Rows of group -1 are left out.
     * @param {Run} run
     * @param {Column} column
     * @param {Int32Array} groupOfRow
     * @param {number} groupCount
     */
    constructor(run, column, groupOfRow, groupCount) {
        this.index = changesByPoint(run);
        this.changes = column.changes;
        this.groupOfRow = groupOfRow;
        this.sums = new Float64Array(groupCount);
        this.done = 0;
    }

    /**
     * Returns the groups that changed, some of them repeatedly.
     * @param {number} point
     */
    advanceTo(point) {
        const { index, changes, groupOfRow, sums } = this;
        const changed = [];
        for (; changes && this.done < index.starts[point + 1]; this.done++) {
            const group = groupOfRow[index.rows[this.done]];
            const change = changes[index.keys[this.done]];
            if (!change || group < 0) continue;
            sums[group] += change;
            changed.push(group);
        }
        return changed;
    }
}

/**
 * By group, the point of a stretch, its start included, at which a level was highest.
 * @param {HistoryWalk} walk a fresh one @param {Stretch} stretch
 */
export function findHighest(walk, { from, to }) {
    walk.advanceTo(from);
    const most = walk.sums.slice();
    const points = new Int32Array(most.length).fill(from);
    for (let point = from + 1; point <= to; point++) {
        for (const group of walk.advanceTo(point)) {
            if (walk.sums[group] <= most[group]) continue;
            most[group] = walk.sums[group];
            points[group] = point;
        }
    }
    return points;
}
