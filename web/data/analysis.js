// What the state asks for, worked out once for all views.
import { Costs, chargingOf, followsStacks, linesOfRun, remembered } from "./costs.js";
import { applyFilters, lineMatcher, searcher } from "./filter.js";
import { findMetric } from "./history.js";
import { HolderTree, momentsOf } from "./holders.js";
import { measureOf } from "./measure.js";
import { markMyLines } from "./my_code.js";
import { findSpan } from "./span.js";
import { isNoise } from "./uncertainty.js";

/** Keeps one value, and computes it anew when any of the keys has changed. */
export function keptWhile() {
    /** @type {unknown[]} */
    let known = [];
    /** @type {unknown} */
    let value;
    /** @template T @param {unknown[]} keys @param {() => T} compute */
    const get = (keys, compute) => {
        if (keys.length !== known.length || keys.some((key, i) => key !== known[i]))
            value = compute();
        known = keys;
        return /** @type {T} */ (value);
    };
    return get;
}

/** One profile under the filters and in the span. */
export class Scope {
    /** @param {Run} run @param {Filter} filter @param {Span} span */
    constructor(run, filter, span) {
        this.run = run;
        this.filter = filter;
        this.span = span;
        this.measure = remembered((/** @type {Metric} */ metric) =>
            measureOf(run, filter, span, metric),
        );
    }

    /**
     * Whether the metric is 0 only because no selected process could be followed.
     * @param {Metric} metric
     */
    isUnseen(metric) {
        const isSeen = (/** @type {ProcessSummary} */ { image, heap_seen, heap_partly_seen }) =>
            (heap_seen || heap_partly_seen) && this.filter.processes[image];
        return (
            metric.needsAgent &&
            !this.measure(metric).total &&
            this.filter.processes.includes(true) &&
            !this.run.summary.processes.some(isSeen)
        );
    }
}

/**
 * The metrics that all the runs have, as the last one has them.
 * @param {Run[]} runs
 */
function sharedMetrics(runs) {
    return runs[runs.length - 1].metrics.filter(({ name, pool, unit }) =>
        runs.every((run) => findMetric(run, name, pool)?.unit === unit),
    );
}

/**
 * A profile of a program that was never seen has no metric.
 * @param {Run} run
 * @returns {Metric}
 */
function addEmptyMetric(run) {
    const column =
        run.columns.push({ values: new Float64Array(run.rows.node.length), history: null }) - 1;
    /** @type {Metric} */
    const metric = {
        ...run.defaultMetric,
        ...{ unit: "bytes", notes: run.summary.warnings, furtherNotes: [] },
        ...{ folds: false, needsAgent: true, estimated: false, perSample: 0, margin: 0 },
        ...{ column, perProcess: -1, source: -1 },
    };
    run.metrics.push(metric);
    return metric;
}

/**
 * By place, whether a search finds it: by its name, or by one of its lines.
 * @param {Page} page @param {Grouping} by @param {string} search
 */
function findMatches(page, by, search) {
    const [matches, isAtLine] = [searcher(search), lineMatcher(page, search)];
    const found = Uint8Array.from(page.places[by].name, (id) => +matches(page.texts[id]));
    for (const { placeOf } of followsStacks(by) ? page.runs : [])
        placeOf.line.forEach((place, line) => isAtLine(place) && (found[placeOf[by][line]] = 1));
    return found;
}

export class Analysis {
    /** @param {Page} page @param {State} state @param {Analysis} [before] whose work is reused */
    constructor(page, state, before) {
        /**
         * @type {Record<"filters" | "scopes" | "costs" | "matches" | "holders", ReturnType<typeof keptWhile>>}
         */
        this.kept = before?.kept ?? {
            filters: keptWhile(),
            scopes: keptWhile(),
            costs: keptWhile(),
            matches: keptWhile(),
            holders: keptWhile(),
        };
        this.page = page;
        for (const run of page.runs) if (!run.metrics.length) addEmptyMetric(run);
        const alone =
            state.side === "base"
                ? page.runs[0]
                : state.side === "new"
                  ? page.runs.at(-1)
                  : undefined;
        const runs = alone ? [alone] : page.runs;
        this.comparing = runs.length > 1;
        this.run = runs[runs.length - 1];
        this.metrics = sharedMetrics(runs);
        const metric =
            this.metrics.find(({ name, pool }) => name === state.metric && pool === state.pool) ??
            this.metrics[0];
        this.metric = metric;

        const { process, thread, focus, ignore } = state;
        const filters = this.kept.filters([alone, process, thread, focus, ignore], () =>
            runs.map((run) => applyFilters(page, run, state)),
        );
        const asked = { ...state, pool: metric.pool, when: this.comparing ? "" : state.when };
        /** @type {Scope[]} The base's comes first, as in all lists of sides. */
        this.scopes = this.kept.scopes([filters, asked.when, asked.pool], () =>
            runs.map((run, i) => new Scope(run, filters[i], findSpan(run, filters[i], asked))),
        );
        this.scope = this.scopes[runs.length - 1];
        /** @type {Costs[]} */
        this.sides = this.kept.costs([this.scopes, metric, state.wrappers, state.mine], () =>
            this.scopes.map(({ run, measure }) => {
                const own = findMetric(run, metric.name, metric.pool) ?? metric;
                const charging = chargingOf(run, own.folds && !state.wrappers, Boolean(state.mine));
                return new Costs(page, run, own, measure(own), charging);
            }),
        );
        this.costs = this.sides[runs.length - 1];
        this.measure = this.costs.measure;
        /** @type {Uint8Array | undefined} By line, while only the user's code is shown. */
        this.myLines = this.costs.tree === this.run.tree ? undefined : markMyLines(this.run);

        const asksFor = /** @type {Grouping} */ (
            Object.hasOwn(page.places, state.by) ? state.by : "function"
        );
        /** @type {Grouping} */
        this.by = followsStacks(asksFor) || state.view !== "flame" ? asksFor : "function";
        this.places = page.places[this.by];
        const place = /^\d+$/.test(state.place) ? Number(state.place) : -1;
        this.selected = followsStacks(this.by) && place < this.places.name.length ? place : -1;
        /** @type {Uint8Array | undefined} By place, while there is a search. */
        this.matches = this.kept.matches([state.search, this.by], () =>
            state.search ? findMatches(page, this.by, state.search) : undefined,
        );

        this.moments = momentsOf(this.scopes);
        const moment = this.moments.includes(state.moment) ? state.moment : this.moments.at(0);
        const byType = state.view === "holders" && state.rank === "type";
        /** None unless every side was scanned. */
        this.holders = this.kept.holders([filters, moment, byType, state.mine], () =>
            moment && page.holderTypes.length
                ? new HolderTree(page, this.scopes, moment, byType, Boolean(state.mine))
                : undefined,
        );
    }

    /** @param {number} place @param {Exclude<keyof Places, "line">} part @param {Grouping} by */
    text(place, part = "name", by = this.by) {
        return this.page.texts[this.page.places[by][part][place]];
    }

    /**
     * Its callers are the runtime's. Rust's is named after its crate.
     * @param {number} place @param {Grouping} by
     */
    isMain(place, by = this.by) {
        return /^(\w+::)?main$/.test(this.text(place, "name", by));
    }

    /**
     * A place's cost on each side.
     * @param {number} place
     * @param {keyof Sums} kind
     */
    costsOf(place, kind) {
        return this.sides.map((side) => side.byPlace(this.by)[kind][place]);
    }

    /**
     * The same sums for the variances of an estimate; none for other figures, or for a change.
     */
    get spread() {
        return this.comparing ? undefined : this.costs.spread;
    }

    /**
     * Whether a line is in the base alone, so that its number is the base's.
     * @param {number} place by line
     */
    isRemoved(place) {
        return this.comparing && !linesOfRun(this.run).has(place);
    }

    /**
     * Whether chance can explain the difference between the sides.
     * @param {number[]} values
     */
    isNoise(values, metrics = this.sides.map(({ metric }) => metric)) {
        const sampleSizes = metrics.map(({ perSample }) => perSample);
        return this.comparing && isNoise(values, sampleSizes);
    }
}

/**
 * A cost, or with two sides its change.
 * @param {number[]} values
 */
export function amountOf(values) {
    return values.length > 1 ? values[1] - values[0] : values[0];
}

/**
 * The places that have an amount, the largest first.
 * @param {Numbers[]} sides by place
 */
export function rankPlaces(sides) {
    const amounts =
        sides.length > 1 ? sides[1].map((value, place) => value - sides[0][place]) : sides[0];
    const places = [];
    for (let place = 0; place < amounts.length; place++) if (amounts[place]) places.push(place);
    return places.sort((a, b) => Math.abs(amounts[b]) - Math.abs(amounts[a]));
}
