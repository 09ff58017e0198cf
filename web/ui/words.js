// What the figures are, in words and as the command that prints them.
import { patternsOf } from "../data/filter.js";
import { findByRole, historyAt, lastPoint, sumOf, timeAt } from "../data/history.js";
import { stretchOf } from "../data/span.js";
import { showBytes, showDuration, showPercent, showValue } from "./figures.js";

/** @typedef {import("../data/analysis.js").Analysis} Analysis */

const NOTABLE_TIMELESS_SHARE = 0.01;

/** @param {Metric} metric @param {import("../data/analysis.js").Scope} scope */
export function labelOf(metric, { run, span, filter }) {
    const { pool } = metric;
    const isAtEnd = span.heap.to === lastPoint(run);
    const when = span.atPeak
        ? "the peak"
        : isAtEnd
          ? "the end"
          : showDuration(timeAt(run, span.heap.to));
    const isOwnPeak = metric.isPeak && !pool && !filter.any;
    const isSoFar =
        span.kind === "instant" &&
        !metric.ofMappings &&
        !metric.isLeaked &&
        !(metric.isPeak && span.atPeak);
    const text = metric.isLive
        ? `Live at ${when}`
        : `${isOwnPeak ? "Peak heap" : metric.shortLabel}${isSoFar ? " so far" : ""}`;
    return pool ? `${pool}: ${text}` : text;
}

/** @param {Run} run @param {Span} span @param {Stretch} stretch */
export function describeSpan(run, span, { from, to }) {
    const mark = span.kind === "instant" && run.timeline?.marks.find(({ point }) => point === to);
    const end = showDuration(timeAt(run, to));
    if (span.atPeak) return "At the peak";
    return span.kind === "range"
        ? `${showDuration(timeAt(run, from))} – ${end}`
        : `At ${mark ? `${mark.label}, ` : ""}${end}`;
}

/**
 * When the figure was taken, and of what it is a part.
 * @param {Analysis} analysis
 */
export function describeMeasure({ run, metric, measure, scope: { span, filter }, comparing }) {
    const { from, to } = stretchOf(span, metric);
    const parts = [];
    if (comparing || measure.unknown) return [];
    if (typeof measure.instant?.ns === "number" && (!metric.isLive || span.atPeak)) {
        parts.push(`at ${showDuration(measure.instant.ns)}`);
    } else if (span.kind !== "run" && !measure.instant) {
        const end = showDuration(timeAt(run, to));
        parts.push(
            span.kind === "range"
                ? `from ${showDuration(timeAt(run, from))} to ${end}`
                : `up to ${end}`,
        );
    }
    if (measure.ownInstant >= 0) parts.push("at the process's own highest");
    else if (filter.any)
        parts.push(
            `${showPercent(measure.total, measure.whole)} of ${showValue(measure.whole, metric.unit)}`,
        );
    return parts;
}

/** @param {Analysis} analysis */
function noteStoredInstant({ run, metric, measure, scope: { span, filter } }) {
    if (!measure.instant?.highestStored || (filter.ignores && measure.ownPeak)) return "";
    const { from, to } = span.heap;
    const timeline = metric.isPeak && !metric.pool && !filter.any ? run.timeline : undefined;
    const highest = timeline?.heap
        .subarray(from + 1, to + 1)
        .reduce((a, b) => Math.max(a, b), timeline.live[from] ?? 0);
    if (highest !== undefined && highest <= measure.total) return "";
    const between = highest ? `the heap reached ${showBytes(highest)}` : "it may have been higher";
    return `This is the highest stored instant; between two of them ${between}.`;
}

/** @param {Measure} measure */
function describeOwnPeak({ ownPeak, total }) {
    if (!ownPeak) return "its own highest may be more";
    const [least, most] = [showBytes(ownPeak.least), showBytes(ownPeak.most)];
    if (ownPeak.most <= total) return "that is its own highest too";
    return `its own highest is ${least === most ? most : `between ${least} and ${most}`}`;
}

/** @param {Analysis} analysis @param {State} state */
function noteInstant({ run, measure, scope: { filter } }, { thread, focus, ignore }) {
    const process = run.processes[measure.ownInstant];
    const isPart = process ? thread || focus || ignore : filter.any;
    const isOfRest = filter.ignores && Boolean(measure.ownPeak);
    return [
        process &&
            filter.listsImages &&
            filter.processes.filter(Boolean).length > 1 &&
            `This is the highest of the chosen processes: ${process.label}, pid ${process.id}.`,
        process?.count > 1 && `This is the highest of ${process.count} runs of ${process.name}.`,
        isOfRest &&
            (measure.instant?.highestStored
                ? `This is the highest stored instant of what is not ignored; ${describeOwnPeak(measure)}.`
                : "This is the peak of what is not ignored."),
        measure.atInstant &&
            isPart &&
            !isOfRest &&
            `This is what the selection held when ${process ? `${process.name}'s` : "the whole"} total was highest; ${describeOwnPeak(measure)}.`,
    ];
}

/** @param {Analysis} analysis */
function noteTimeless({ run, metric, scope: { span, filter } }) {
    const column = run.columns[metric.column];
    if (span.kind === "run" || column.history !== "total") return "";
    const history = historyAt(run, metric, lastPoint(run));
    let [whole, timed] = [0, 0];
    for (let row = 0; row < history.length; row++) {
        whole += filter.rows[row] * column.values[row];
        timed += filter.rows[row] * history[row];
    }
    return (whole - timed) / whole >= NOTABLE_TIMELESS_SHARE
        ? `${showPercent(whole - timed, whole)} of the whole run's has no known time, and counts in no part of it.`
        : "";
}

/** @param {Analysis} analysis */
function noteSamples({ run, metric, measure, scope }) {
    const samples = findByRole(run, "isSamples", "");
    if (!samples || !measure.total || !metric.ofCpu) return "";
    const count = metric.isOverhead
        ? (measure.total * run.cpuHz) / 1e6
        : scope.measure(samples).total;
    return count < run.fewSamples ? "Estimated from few samples." : "";
}

/**
 * Whatever makes the figures in view less than exact.
 * @param {Analysis} analysis
 * @param {State} state
 */
export function findNotes(analysis, state) {
    const { metric, measure, sides, scopes } = analysis;
    const own = metric.runtime?.filter((_, row) => measure.values[row]);
    const runtime = own && !analysis.comparing ? sumOf(own) : 0;
    const margin = sides.reduce((sum, side) => sum + side.metric.margin, 0);
    return [
        !scopes.some(({ filter }) => filter.processes.includes(true)) && state.process
            ? `This profile has no process ${state.process}.`
            : state.thread &&
              !scopes.some(({ filter }) => filter.threads.includes(true)) &&
              `No selected process has a thread ${state.thread}.`,
        state.mine && !analysis.myLines && "No code of your own was found, so all code is shown.",
        measure.unknown && "This metric is known for the whole run only.",
        sides.some((side) => side.metric.estimated) &&
            "The heap was sampled, so these are estimates.",
        margin > 0 && `These figures may be off by ${showValue(margin, sides[0].metric.unit)}.`,
        noteStoredInstant(analysis),
        ...noteInstant(analysis, state),
        noteTimeless(analysis),
        noteSamples(analysis),
        runtime > 0 && `The runtime keeps ${showBytes(runtime)} of this for itself.`,
        sides.some(
            (side) => !Number.isSafeInteger(sumOf(side.run.columns[side.metric.column].values)),
        ) &&
            "This metric passes 2⁵³, so the page rounds it to about 15 digits of the total; the command is exact.",
        sides.some((side) => side.run.pruned) && "Small stacks' callers are pruned to [other].",
        scopes.some((scope, i) => scope.isUnseen(sides[i].metric)) && "The heap was not seen.",
    ].filter((text) => typeof text === "string" && text !== "");
}

/** @param {string} word */
export function quoteWord(word) {
    return /^[\w+./:,@%=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * The shortest time that names a point.
 * @param {Run} run
 * @param {number} point
 */
function spellPoint(run, point) {
    const mark = run.timeline?.marks.find(
        (other) => other.point === point && !/^(peak|end)$/.test(other.label),
    );
    if (mark || point === lastPoint(run)) return mark?.label ?? "end";
    const ns = timeAt(run, point);
    const room =
        Math.min(...[point - 1, point + 1].map((other) => Math.abs(timeAt(run, other) - ns))) / 2;
    let digits = 0;
    while (digits < 9 && Math.abs(Number((ns / 1e9).toFixed(digits)) * 1e9 - ns) + 1 >= room)
        digits++;
    return `${Number((ns / 1e9).toFixed(digits))}s`;
}

/** @param {App} app */
function timeOptions({
    analysis: {
        run,
        scope: { span },
    },
}) {
    const { from, to } = span.heap;
    return {
        at: span.kind !== "instant" ? "" : span.atPeak ? "peak" : spellPoint(run, to),
        from: span.kind === "range" && from >= 0 ? spellPoint(run, from) : "",
        to: span.kind === "range" ? spellPoint(run, to) : "",
    };
}

/**
 * The command that prints the same figures.
 * @param {App} app
 */
export function commandOf(app) {
    const { page, state, analysis } = app;
    const { metric, by, holders, comparing, scopes } = analysis;
    const isHolders = state.view === "holders";
    const files = scopes.map(({ run }) => run.path);
    const filters = { process: state.process, focus: state.focus, ignore: state.ignore };
    const options = isHolders
        ? {
              at: holders?.moment,
              by: holders?.byType && "type",
              ...filters,
              base: comparing && files.shift(),
          }
        : {
              metric: metric.name,
              pool: metric.pool,
              by: by === "function" ? "" : by,
              thread: state.thread,
              ...filters,
              ...timeOptions(app),
          };
    const claims = state.mine ? { "mine-in": page.mineIn, "not-mine": page.notMine } : {};
    const words = Object.entries({ ...options, ...claims }).flatMap(([name, value]) =>
        patternsOf(value || "").flatMap((line) => [`--${name}`, line]),
    );
    if (state.mine && !page.mineIn && !page.notMine) words.push("--mine");
    words.push(...(state.wrappers ? ["--keep-wrappers"] : page.foldingOptions));
    const command = isHolders ? "holders" : comparing ? "diff" : "top";
    return ["cairn", command, ...words, ...files].map(quoteWord).join(" ");
}
