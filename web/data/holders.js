// What each holder keeps alive at one moment, under the filters. It follows src/query/holders.
import { amountOf } from "./analysis.js";
import { chargingOf, remembered } from "./costs.js";
import { sumOf } from "./history.js";

/** @typedef {import("./analysis.js").Scope} Scope */

/**
 * Whether a scan stands for a moment. What has exited is no part of a snapshot's present.
 * @param {Scope} scope @param {Scan} scan @param {string} moment
 */
function standsFor({ run, filter }, scan, moment) {
    const isGone = run.summary.ending === "running" && !filter.byProcess && !scan.isRunning;
    return (
        filter.processes[scan.process] &&
        (moment === "peak" ? scan.isNearPeak : scan.moment === moment) &&
        !(moment === "end" && isGone)
    );
}

/** @param {Scope} scope @param {string} moment */
export function scansAt(scope, moment) {
    return (scope.run.holders?.scans ?? []).filter((scan) => standsFor(scope, scan, moment));
}

/**
 * Those at which every side was scanned, the default first.
 * @param {Scope[]} scopes
 */
export function momentsOf(scopes) {
    const bytesAt = (/** @type {Scope} */ scope, /** @type {string} */ moment) =>
        sumOf(scansAt(scope, moment).map(({ bytes }) => bytes));
    const prefersEnd = scopes.some(
        (scope) =>
            scope.run.summary.ending === "running" ||
            bytesAt(scope, "end") > bytesAt(scope, "peak"),
    );
    const all = (scopes[0].run.holders?.scans ?? []).map(({ moment }) => moment);
    return [...new Set([...(prefersEnd ? ["end", "peak"] : ["peak", "end"]), ...all])].filter(
        (moment) => moment && scopes.every((scope) => scansAt(scope, moment).length),
    );
}

/**
 * "book.audit", as holder_path_text spells it.
 * @param {HolderPath[]} paths @param {number} path @param {number} top which is left out
 * @returns {string}
 */
export function pathText(paths, path, top) {
    const { parent, name, isField } = paths[path];
    if (parent === top || !parent) return name;
    const { kind, elementType } = paths[parent];
    const link = kind === "process" ? ": " : !isField ? " → " : elementType && "[]";
    return `${pathText(paths, parent, top)}${link}${name}`;
}

/** The nodes are the page's paths of holders, or its types. Figures are lists, by side. */
export class HolderTree {
    /**
     * @param {Page} page @param {Scope[]} scopes @param {string} moment @param {boolean} byType
     * @param {boolean} isMine lines are those of the user's own code
     */
    constructor(page, scopes, moment, byType, isMine) {
        this.isMine = isMine;
        this.page = page;
        this.moment = moment;
        this.byType = byType;
        const nodes = (this.nodes = byType ? page.holderTypes : page.holderPaths);
        this.bytes = nodes.map(() => scopes.map(() => 0));
        this.blocks = nodes.map(() => scopes.map(() => 0));
        this.elements = new Float64Array(nodes.length);
        this.typedBytes = 0;
        /** @type {{ line: number, path: number, change: number }[][]} Each node's own holdings. */
        this.parts = nodes.map(() => []);
        /** @type {Set<number>} */
        this.programs = new Set();
        scopes.forEach((scope, side) => this.add(scope, side, scopes.length));

        /** @type {number[][]} The largest first. */
        this.children = nodes.map(() => []);
        /** The largest change at or below each node. */
        this.weights = new Float64Array(nodes.length);
        for (let node = nodes.length - 1; node >= 0; node--) this.sumUp(node);
        const sizeOf = (/** @type {number} */ node) => Math.abs(amountOf(this.bytes[node]));
        for (const list of this.children) list.sort((a, b) => sizeOf(b) - sizeOf(a) || a - b);
        /** The path whose children are shown first: one program needs no row of its own. */
        this.topPath = this.programs.size === 1 ? [...this.programs][0] : 0;
        this.top = byType ? 0 : this.topPath;
        this.mainLineOf = remembered((/** @type {number} */ node) => this.findMain(node, "line"));
        this.mainPathOf = remembered((/** @type {number} */ node) => this.findMain(node, "path"));
    }

    /** @param {Scope} scope @param {number} side @param {number} sides */
    add(scope, side, sides) {
        const { run, filter } = scope;
        if (!run.holders) return;
        const { scans, holders, holdings } = run.holders;
        const { holderPaths: paths, holderTypes: types } = this.page;
        const chosen = scans.map((scan) => standsFor(scope, scan, this.moment));
        const isLast = side === sides - 1;
        holders.path.forEach((path, i) => {
            if (!chosen[holders.scan[i]]) return;
            if (paths[paths[path].parent].kind === "process") this.programs.add(paths[path].parent);
            if (isLast && !this.byType && !filter.nodes) this.elements[path] += holders.count[i];
        });
        const { tree, sites } = chargingOf(run, true, this.isMine);
        holdings.holder.forEach((holder, i) => {
            const row = holdings.row[i];
            if (!chosen[holders.scan[holder]] || filter.nodes?.[run.rows.node[row] ?? 0] === 0)
                return;
            const [path, type, bytes] = [holders.path[holder], holdings.type[i], holdings.bytes[i]];
            const node = this.byType ? type : path;
            const site = sites[row];
            this.bytes[node][side] += bytes;
            this.blocks[node][side] += holdings.blocks[i];
            if (isLast && types[type].type) this.typedBytes += bytes;
            this.parts[node].push({
                line: site ? run.placeOf.line[tree.line[site]] : -1,
                path: (paths[path].name === types[type].name && paths[path].parent) || path,
                change: isLast ? bytes : -bytes,
            });
        });
    }

    /** @param {number} node */
    sumUp(node) {
        const { bytes, blocks, weights } = this;
        const { parent } = this.nodes[node];
        weights[node] = Math.max(weights[node], Math.abs(amountOf(bytes[node])));
        if (!node) return;
        bytes[node].forEach((value, side) => (bytes[parent][side] += value));
        blocks[node].forEach((value, side) => (blocks[parent][side] += value));
        weights[parent] = Math.max(weights[parent], weights[node]);
        if (weights[node]) this.children[parent].push(node);
    }

    /**
     * The line or the holder that has the most of a node, or of its change, and its share.
     * @param {number} node @param {"line" | "path"} key
     */
    findMain(node, key) {
        /** @type {Map<number, number>} */
        const sums = new Map();
        for (let pending = [node], next; (next = pending.pop()) !== undefined;) {
            for (const part of this.parts[next])
                if (part[key] >= 0) sums.set(part[key], (sums.get(part[key]) ?? 0) + part.change);
            for (const child of this.children[next]) pending.push(child);
        }
        const whole = amountOf(this.bytes[node]);
        let main;
        for (const [number, sum] of sums)
            if (whole && sum / whole > (main?.share ?? 0)) main = { number, share: sum / whole };
        return main;
    }

    /**
     * A few disjoint nodes, the largest first: a holder gives way to its fields where they explain
     * most of it.
     * @param {number} least share of the largest change that earns a node
     */
    outline(least) {
        const sizeOf = (/** @type {number} */ node) => Math.abs(amountOf(this.bytes[node]));
        /** @param {number} node @returns {number[]} */
        const expand = (node) => {
            const shown = this.children[node].filter(
                (child) =>
                    this.weights[child] >= least * this.weights[0] &&
                    this.nodes[child].kind !== "other",
            );
            const explained = sumOf(shown.filter((child) => this.nodes[child].isField).map(sizeOf));
            const givesWay =
                !node ||
                this.nodes[node].kind === "process" ||
                (explained && !this.nodes[node].isCrowd && explained >= (2 / 3) * sizeOf(node));
            return givesWay ? shown.flatMap(expand) : [node];
        };
        return expand(0).sort((a, b) => sizeOf(b) - sizeOf(a));
    }
}
