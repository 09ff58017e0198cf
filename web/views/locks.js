// Waiting, for the whole run: deadlocks, what threads waited for, and who held the locks.
import { exactPattern } from "../data/filter.js";
import { button, card, el, wideCard } from "../ui/dom.js";
import { counted, showPercent, showValue } from "../ui/figures.js";

const MAX_FRAMES = 8;
const MAX_WAITERS = 3;
const LEAST_SHARE = 0.01;

/** @param {Spot} spot */
function spotLabel({ name, file, line, module }) {
    const source = (file ?? module ?? "").split("/").pop();
    return el(
        "span",
        { class: "place", title: name },
        el("span", "tail", name),
        el("span", "where", file && line ? `${source}:${line}` : source),
    );
}

/** @param {number} value @param {number} total */
function timeCells(value, total) {
    return [
        el("td", { class: "amount", "data-values": value }, showValue(value, "microseconds")),
        el("td", "share", showPercent(value, total)),
    ];
}

/** @param {string[]} titles after the time @param {Child[]} rows */
function timeTable(titles, rows) {
    const head = el(
        "tr",
        {},
        el("th", { colspan: 2 }, "Waited"),
        titles.map((title) => el("th", {}, title)),
    );
    return el(
        "div",
        "scroller",
        el("table", "waits", el("thead", {}, head), el("tbody", {}, rows)),
    );
}

/**
 * Leads to the flame graph of a metric, with the function marked.
 * @param {App} app @param {Spot} spot @param {string} metric @param {string} key
 */
function spotButton(app, spot, metric, key) {
    const filters = { process: "", thread: "", focus: "", ignore: "", when: "", pool: "" };
    const show = () =>
        app.set({
            ...{ ...filters, view: "flame", by: "function", from: "root", zoom: "", place: "" },
            ...{ metric, search: exactPattern(spot.name) },
        });
    return button(spotLabel(spot), show, { "data-key": key });
}

/** @param {StuckThread} stuck */
function stuckElement({ tid, text, at }) {
    const all = [at, ...at.callers];
    const frames = all.slice(0, all.findIndex(({ name }) => name === "main") + 1 || all.length);
    return el(
        "div",
        "stack",
        el("p", {}, el("span", {}, el("b", {}, `Thread ${tid}`), ` ${text}`)),
        el(
            "ol",
            {},
            frames.slice(0, MAX_FRAMES).map((spot) => el("li", {}, spotLabel(spot))),
            frames.length > MAX_FRAMES &&
                el("li", "faint", counted(frames.length - MAX_FRAMES, "more caller")),
        ),
    );
}

/** @param {App} app */
export function deadlockCards({ analysis: { run } }) {
    return run.summary.locks?.deadlocks.map(({ pid, threads }) =>
        wideCard(
            "Deadlock",
            `${counted(threads.length, "thread")} of process ${pid} can never go on`,
            el("div", "stacks", threads.map(stuckElement)),
        ),
    );
}

/** @param {App} app */
export function waitingCard(app) {
    const { run } = app.analysis;
    const { waiting } = run.summary;
    if (!waiting?.explains_run) return undefined;
    const rows = waiting.places
        .filter(({ value }) => value >= waiting.total * LEAST_SHARE)
        .map((place, index) =>
            el(
                "tr",
                {},
                timeCells(place.value, waiting.total),
                el("td", {}, place.label),
                el("td", "name", spotButton(app, place, run.waitingMetric, `wait ${index}`)),
            ),
        );
    return card(
        "Waiting",
        "Whole run; the times of threads add up",
        timeTable(["For", "At"], rows),
        waiting.idle >= waiting.total * LEAST_SHARE &&
            el("p", "faint", `${showValue(waiting.idle, "microseconds")} more in idle threads.`),
    );
}

/** @param {App} app */
export function locksCard(app) {
    const { run } = app.analysis;
    const { locks } = run.summary;
    if (!locks?.total) return undefined;
    const isNotable = (/** @type {{value: number}} */ { value }) =>
        value >= locks.total * LEAST_SHARE;
    const rows = locks.holders.filter(isNotable).flatMap(({ lock, holder, waiters }, i) =>
        waiters
            .filter((waiter, j) => !j || isNotable(waiter))
            .slice(0, MAX_WAITERS)
            .map((waiter, j) =>
                el(
                    "tr",
                    {},
                    timeCells(waiter.value, locks.total),
                    el(
                        "td",
                        "name",
                        spotButton(app, waiter, run.waitingMetric, `waiter ${i} ${j}`),
                    ),
                    el("td", lock ? "" : "faint", lock ?? "no name"),
                    el(
                        "td",
                        "name",
                        spotButton(app, holder, run.findingMetrics.contention, `holder ${i} ${j}`),
                    ),
                ),
            ),
    );
    return wideCard(
        "Locks",
        "Whole run; who waited for whom",
        timeTable(["Waiter", "Lock", "Holder"], rows),
    );
}
