// One profile's costs in one metric, by node and by place. A stack counts once for a place, however
// often it recurses.
import { sumOf } from "./history.js";
import { unpackCells } from "./payload.js";
import { variancesOf } from "./uncertainty.js";

/** @param {Grouping} by */
export function followsStacks(by) {
    return by !== "thread" && by !== "process";
}

/**
 * Computes a key's value when it is first asked for.
 * @template K, V
 * @param {(key: K) => V} compute
 * @returns {(key: K) => V}
 */
export function remembered(compute) {
    /** @type {Map<K, V>} */
    const known = new Map();
    return (key) => {
        if (!known.has(key)) known.set(key, compute(key));
        return /** @type {V} */ (known.get(key));
    };
}

export class Costs {
    /**
     * @param {Page} page
     * @param {Run} run
     * @param {Metric} metric
     * @param {Measure} measure
     * @param {boolean} folds
     */
    constructor(page, run, metric, measure, folds) {
        this.page = page;
        this.run = run;
        this.metric = metric;
        this.measure = measure;
        /** By row, the node that is charged. */
        this.sites = folds && metric.folds ? run.rows.site : run.rows.node;
        this.nodes = this.sumByNode(measure.values);
        this.byPlace = remembered((/** @type {Grouping} */ by) =>
            this.sumByPlace(by, measure.values, this.nodes),
        );
        const variances = variancesOf(run, metric, measure.values);
        this.variance = variances && sumOf(variances);
        this.variancesByPlace = remembered(
            (/** @type {Grouping} */ by) => variances && this.sumByPlace(by, variances),
        );
    }

    /** @param {Numbers} values by row @returns {Sums} */
    sumByNode(values) {
        const { parent } = this.run.tree;
        const self = new Float64Array(parent.length);
        for (let row = 0; row < values.length; row++) self[this.sites[row]] += values[row];
        const total = self.slice();
        for (let node = parent.length - 1; node > 0; node--) total[parent[node]] += total[node];
        return { self, total };
    }

    /** @param {Grouping} by @param {number} row */
    placeOfRow(by, row) {
        const { placeOf, tree, rows } = this.run;
        return placeOf[by][followsStacks(by) ? tree.line[this.sites[row]] : rows.thread[row]];
    }

    /** @param {Grouping} by @param {Numbers} values by row @param {Sums} nodes @returns {Sums} */
    sumByPlace(by, values, nodes = this.sumByNode(values)) {
        const self = new Float64Array(this.page.places[by].name.length);
        for (let row = 0; row < values.length; row++)
            if (values[row]) self[this.placeOfRow(by, row)] += values[row];
        if (!followsStacks(by)) return { self, total: self };
        const { line, end } = this.run.tree;
        const placeOf = this.run.placeOf[by];
        const total = new Float64Array(self.length);
        const countedUntil = new Int32Array(self.length);
        for (let node = 1; node < line.length; node++) {
            const place = placeOf[line[node]];
            if (node < countedUntil[place]) continue;
            total[place] += nodes.total[node];
            countedUntil[place] = end[node];
        }
        return { self, total };
    }

    /**
     * The nodes at which a stack first meets one of some places.
     * @param {Grouping} by
     * @param {(place: number) => boolean} isWanted
     */
    entries(by, isWanted) {
        const { line, end } = this.run.tree;
        const placeOf = this.run.placeOf[by];
        const found = [];
        for (let node = 1; node < line.length; node++) {
            if (!isWanted(placeOf[line[node]])) continue;
            found.push(node);
            node = end[node] - 1;
        }
        return found;
    }

    /**
     * The cost of the stacks that have any of some places.
     * @param {Grouping} by
     * @param {Uint8Array} wanted by place
     */
    through(by, wanted) {
        return followsStacks(by)
            ? sumOf(
                  this.entries(by, (place) => wanted[place] > 0).map(
                      (node) => this.nodes.total[node],
                  ),
              )
            : sumOf(this.byPlace(by).self.filter((_, place) => wanted[place]));
    }

    /**
     * By place, the cost through the callers of a place's outermost calls, and through the callees
     * of its innermost. So neither counts a stack twice.
     * @param {Grouping} by @param {number} place
     */
    neighbours(by, place) {
        const { parent, line, end } = this.run.tree;
        const placeOf = this.run.placeOf[by];
        const callers = new Float64Array(this.page.places[by].name.length);
        const callees = new Float64Array(callers.length);
        const calleeAt = new Int32Array(line.length);
        for (const entry of this.entries(by, (other) => other === place)) {
            if (parent[entry]) callers[placeOf[line[parent[entry]]]] += this.nodes.total[entry];
            for (let node = entry; node < end[entry]; node++) {
                const own = placeOf[line[node]];
                calleeAt[node] =
                    own === place || calleeAt[parent[node]] === place
                        ? own
                        : calleeAt[parent[node]];
                if (own !== place) callees[calleeAt[node]] += this.nodes.self[node];
            }
        }
        return { callers, callees };
    }

    /**
     * By row, whether it is selected and passes through a place.
     * @param {Filter} filter
     * @param {Grouping} by
     * @param {number} place
     */
    rowsThrough(filter, by, place) {
        const inside = new Uint8Array(this.run.tree.end.length);
        for (const entry of this.entries(by, (other) => other === place))
            inside.fill(1, entry, this.run.tree.end[entry]);
        return filter.rows.map((selected, row) => selected & inside[this.sites[row]]);
    }
}

const cellsOf = remembered((/** @type {Histogram} */ histogram) => unpackCells(histogram));

/**
 * By bin, over the whole run.
 * @param {Histogram} histogram
 * @param {Uint8Array} rows
 */
export function countBins(histogram, rows) {
    const { starts, keys } = cellsOf(histogram);
    const counts = new Float64Array(histogram.limits.length + 1);
    for (let row = 0; row < rows.length; row++)
        for (let i = starts[row]; rows[row] && i < starts[row + 1]; i++)
            counts[keys[i]] += histogram.values[i];
    return counts;
}
