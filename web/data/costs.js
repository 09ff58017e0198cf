// One profile's costs in one metric, by node and by place. A stack counts once for a place, however
// often it recurses.
import { sumOf } from "./history.js";
import { chargeMyCode } from "./my_code.js";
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

/** By run, tree, grouping and node, its place. The root has -1. */
const placesOfNodes = remembered((/** @type {Run} */ { placeOf }) =>
    remembered((/** @type {Tree} */ { line }) =>
        remembered((/** @type {Grouping} */ by) => {
            const places = new Int32Array(line.length).fill(-1);
            const ofLine = placeOf[by];
            for (let node = 1; node < places.length; node++) places[node] = ofLine[line[node]];
            return places;
        }),
    ),
);

const myChargings = remembered((/** @type {Run} */ run) =>
    remembered((/** @type {Int32Array} */ sites) => chargeMyCode(run, sites)),
);

/** @param {Run} run @param {boolean} folds wrappers @param {boolean} mine @returns {Charging} */
export function chargingOf(run, folds, mine) {
    const sites = folds ? run.rows.site : run.rows.node;
    return mine && run.myLines.length ? myChargings(run)(sites) : { tree: run.tree, sites };
}

/** The places by line that it has. */
export const linesOfRun = remembered((/** @type {Run} */ run) => new Set(run.placeOf.line));

export class Costs {
    /**
     * @param {Page} page
     * @param {Run} run
     * @param {Metric} metric
     * @param {Measure} measure
     * @param {Charging} charging
     */
    constructor(page, run, metric, measure, charging) {
        this.page = page;
        this.run = run;
        this.metric = metric;
        this.measure = measure;
        this.tree = charging.tree;
        this.sites = charging.sites;
        this.placesOfNodes = placesOfNodes(run)(this.tree);
        this.nodes = this.sumByNode(measure.values);
        this.byPlace = remembered((/** @type {Grouping} */ by) =>
            this.sumByPlace(by, measure.values, this.nodes),
        );
        const variances = variancesOf(run, metric, measure.values);
        const plain = { ...metric, spread: undefined };
        const spread = variances && { ...measure, values: variances, total: sumOf(variances) };
        /** @type {Costs | undefined} Of an estimate, the same sums for its variances. */
        this.spread = spread && new Costs(page, run, plain, spread, charging);
    }

    /** @param {Numbers} values by row @returns {Sums} */
    sumByNode(values) {
        const { parent } = this.tree;
        const self = new Float64Array(parent.length);
        for (let row = 0; row < values.length; row++) self[this.sites[row]] += values[row];
        const total = self.slice();
        for (let node = parent.length - 1; node > 0; node--) total[parent[node]] += total[node];
        return { self, total };
    }

    /** @param {Grouping} by @param {number} row */
    placeOfRow(by, row) {
        const { placeOf, rows } = this.run;
        return placeOf[by][followsStacks(by) ? this.tree.line[this.sites[row]] : rows.thread[row]];
    }

    /** @param {Grouping} by @param {Numbers} values by row @param {Sums} nodes @returns {Sums} */
    sumByPlace(by, values, nodes = this.sumByNode(values)) {
        const self = new Float64Array(this.page.places[by].name.length);
        for (let row = 0; row < values.length; row++)
            if (values[row]) self[this.placeOfRow(by, row)] += values[row];
        if (!followsStacks(by)) return { self, total: self };
        const { end } = this.tree;
        const places = this.placesOfNodes(by);
        const total = new Float64Array(self.length);
        const countedUntil = new Int32Array(self.length);
        for (let node = 1; node < places.length; node++) {
            const place = places[node];
            if (node < countedUntil[place]) continue;
            total[place] += nodes.total[node];
            countedUntil[place] = end[node];
        }
        return { self, total };
    }

    /**
     * The nodes at which a stack first meets a place.
     * @param {Grouping} by
     * @param {number} place
     */
    entries(by, place) {
        const places = this.placesOfNodes(by);
        const found = [];
        for (
            let node = places.indexOf(place);
            node > 0;
            node = places.indexOf(place, this.tree.end[node])
        )
            found.push(node);
        return found;
    }

    /**
     * The cost of the stacks that have any of some places.
     * @param {Grouping} by
     * @param {Uint8Array} wanted by place
     */
    through(by, wanted) {
        if (!followsStacks(by))
            return sumOf(this.byPlace(by).self.filter((_, place) => wanted[place]));
        const places = this.placesOfNodes(by);
        let sum = 0;
        for (
            let node = 1;
            node < places.length;
            node = wanted[places[node]] ? this.tree.end[node] : node + 1
        )
            if (wanted[places[node]]) sum += this.nodes.total[node];
        return sum;
    }

    /**
     * Follows one place's cost up through its callers. It starts at the place's outermost calls and
     * only climbs, so no stack counts twice and every trail ends. A place that calls itself is one
     * step. Each call of the result takes a step, the first to the place itself, and gives by place
     * the cost that came through that step's callers.
     * @param {Grouping} by @param {number} place
     */
    climber(by, place) {
        const { parent } = this.tree;
        const places = this.placesOfNodes(by);
        let strands = this.entries(by, place).map((node) => ({
            node,
            value: this.nodes.total[node],
        }));
        return (/** @type {number} */ step) => {
            const callers = new Float64Array(this.page.places[by].name.length);
            strands = strands.filter(({ node, value }) => value && places[node] === step);
            for (const strand of strands) {
                while (places[strand.node] === step) strand.node = parent[strand.node];
                if (strand.node) callers[places[strand.node]] += strand.value;
            }
            return callers;
        };
    }

    /**
     * By place, the cost through the callees of a place's innermost calls, so that no stack counts
     * twice.
     * @param {Grouping} by @param {number} place
     */
    callees(by, place) {
        const { end } = this.tree;
        const { total } = this.nodes;
        const places = this.placesOfNodes(by);
        const callees = new Float64Array(this.page.places[by].name.length);
        const calls = this.entries(by, place);
        // `calls` grows by the inner ones, whose cost is taken from the callee that leads to them.
        for (const call of calls) {
            for (let child = call + 1; child < end[call]; child = end[child]) {
                callees[places[child]] += total[child];
                const below = places.subarray(0, total[child] ? end[child] : 0);
                for (
                    let inner = below.indexOf(place, child);
                    inner > 0;
                    inner = below.indexOf(place, end[inner])
                ) {
                    callees[places[child]] -= total[inner];
                    calls.push(inner);
                }
            }
        }
        return callees;
    }

    /**
     * By node, whether a stack with a cost leads from it to any of some places.
     * @param {Grouping} by @param {Uint8Array} wanted by place @param {boolean} towardsRoot
     */
    leadsTo(by, wanted, towardsRoot) {
        const { parent } = this.tree;
        const places = this.placesOfNodes(by);
        const leads = Uint8Array.from(
            places,
            (place, node) => this.nodes.total[node] && wanted[place],
        );
        for (let step = 1; step < leads.length; step++) {
            const node = towardsRoot ? step : leads.length - step;
            if (towardsRoot) leads[node] |= leads[parent[node]];
            else leads[parent[node]] |= leads[node];
        }
        return leads;
    }

    /**
     * By row, whether it is selected and passes through a place.
     * @param {Filter} filter
     * @param {Grouping} by
     * @param {number} place
     */
    rowsThrough(filter, by, place) {
        const { end } = this.tree;
        const through = new Uint8Array(end.length);
        for (const entry of this.entries(by, place)) through.fill(1, entry, end[entry]);
        return filter.rows.map((selected, row) => selected & through[this.sites[row]]);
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
