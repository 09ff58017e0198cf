// The top of the page: what was run, and the metrics with their totals.
import { findMetric } from "../data/history.js";
import { showAmount } from "../ui/amounts.js";
import { button, el, fill, menu, segments } from "../ui/dom.js";
import { counted, showDuration, showExact, showGrowth } from "../ui/figures.js";
import { labelOf, quoteWord } from "../ui/words.js";
import { showHelp } from "./help.js";

const MAX_TILES = 9;

/** @param {Run} run */
function titleOf({ summary, processes }) {
    return summary.command.map(quoteWord).join(" ") || processes[0]?.name || "Profile";
}

/** @param {Run} run */
function describeRun({ summary, signal }) {
    const ending = {
        exit: `exit ${summary.status}`,
        signal: `killed by ${signal ? `SIG${signal}` : `signal ${summary.status}`}`,
        running: "still running",
    }[summary.ending];
    const pids = new Map(summary.processes.map(({ pid, count }) => [pid, count]));
    const processCount = [...pids.values()].reduce((a, b) => a + b, 0);
    const date = new Date(summary.start_unix_seconds * 1000);
    return [
        ending && el("span", summary.status ? "ending failed" : "ending", ending),
        [
            summary.duration_seconds > 0 && showDuration(summary.duration_seconds * 1e9),
            summary.cpu_seconds > 0 && `${showDuration(summary.cpu_seconds * 1e9)} CPU`,
            processCount > 1 && counted(processCount, "process", "processes"),
            summary.start_unix_seconds > 0 &&
                date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
        ].map((text) => text && el("span", {}, text)),
    ];
}

/** @param {App} app */
export function toggleTheme(app) {
    app.chosenTheme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    app.set({ theme: app.chosenTheme }, true);
}

/** @param {App} app @returns {View} */
export function headerView(app) {
    const element = el("header", "masthead");
    const update = () => {
        const { run } = app.analysis;
        document.title = `${titleOf(run)} – Cairn`;
        const sides = segments(
            "Profile",
            [
                ["", "Change"],
                ["base", "Base"],
                ["new", "New"],
            ],
            app.state.side,
            (side) => app.set({ side, when: "", process: "", thread: "" }),
        );
        fill(
            element,
            el(
                "span",
                { class: "logo", role: "img", "aria-label": "Cairn" },
                el("i"),
                el("i"),
                el("i"),
            ),
            el("h1", { title: titleOf(run) }, titleOf(run)),
            app.analysis.comparing &&
                el(
                    "p",
                    { class: "base", title: titleOf(app.page.runs[0]) },
                    `against ${app.page.runs[0].path.replace(/.*\//, "")}`,
                ),
            el("p", "facts", describeRun(run)),
            app.page.runs.length > 1 && sides,
            button(el("i", "half-disc"), () => toggleTheme(app), {
                class: "icon",
                "aria-label": "Light or dark",
                "data-key": "theme",
            }),
            button("?", showHelp, { class: "icon", "aria-label": "Help", "data-key": "help" }),
        );
    };
    return { element, update };
}

/**
 * A metric with no history leaves the span.
 * @param {App} app
 * @param {Metric} metric
 */
export function chooseMetric(app, { name, pool, source }) {
    const view = app.state.view === "holders" ? "overview" : app.state.view;
    app.set({ metric: name, pool, view, before: "", zoom: "", ...(source < 0 && { when: "" }) });
}

/**
 * Those that have a tile whichever is chosen. After a whole run, what is live is what it left.
 * @param {App} app
 */
function standingMetrics({ analysis: { metrics, metric: chosen, run, scopes } }) {
    const isUsed = (/** @type {Metric} */ metric) =>
        run.columns[metric.column].values.some(Boolean);
    const main = metrics.filter(({ pool }) => !pool);
    const known = main.filter(({ headline }) => headline).sort((a, b) => a.headline - b.headline);
    const hasEnded = scopes.every(
        (scope) => scope.run.summary.ending !== "running" && scope.span.kind === "run",
    );
    const leaked = hasEnded && !chosen.isLive && main.find(({ isLeaked }) => isLeaked);
    const tiles = known.length > 2 ? known.map((one) => (one.isLive && leaked) || one) : main;
    return tiles.filter((metric) => !metric.isMapped || isUsed(metric)).slice(0, MAX_TILES);
}

/**
 * The metrics that have a tile. The rest are in a menu.
 * @param {App} app
 */
export function headlineMetrics(app) {
    const { metric: chosen } = app.analysis;
    const tiles = standingMetrics(app);
    return tiles.includes(chosen) ? tiles : [...tiles.slice(0, MAX_TILES - 1), chosen];
}

/** @param {App} app @param {Metric} metric */
function tile(app, metric) {
    const { scopes, scope, comparing } = app.analysis;
    const metrics = scopes.map(({ run }) => findMetric(run, metric.name, metric.pool) ?? metric);
    const measures = scopes.map(({ measure }, i) => measure(metrics[i]));
    const values = measures.map(({ total }) => total);
    const isKnown = !measures[0].unknown;
    const isUnseen = scopes.some((one, i) => one.isUnseen(metrics[i]));
    const figure = `${measures[0].instant?.highestStored ? "≥" : ""}${showAmount(metric, values)}`;
    const growth =
        values[0] !== values[1] && app.analysis.isNoise(values, metrics)
            ? "noise"
            : comparing && showGrowth(values);
    return button(
        [
            el("span", "label", labelOf(metric, scope)),
            el(
                "b",
                {},
                isKnown ? (isUnseen ? "not seen" : figure) : "–",
                comparing && el("small", {}, growth),
            ),
        ],
        () => chooseMetric(app, metric),
        {
            class: "tile",
            title: isKnown
                ? values.map((value) => showExact(value, metric.unit)).join(" → ")
                : "Known for the whole run only",
            "aria-pressed": metric === app.analysis.metric && app.state.view !== "holders",
            "data-key": `metric ${metric.pool} ${metric.name}`,
        },
    );
}

/** @param {App} app @returns {View} */
export function metricsView(app) {
    const element = el("div", { class: "metrics", role: "group", "aria-label": "Metric" });
    const update = () => {
        const [standing, tiles] = [standingMetrics(app), headlineMetrics(app)];
        // The menu keeps its entries while one is chosen, so that the arrow keys reach them all.
        const { metrics, metric: chosen } = app.analysis;
        const rest = metrics.filter(
            (metric) => !standing.includes(metric) || metric.isLive || metric.isLeaked,
        );
        /** @type {import("../ui/dom.js").Choices} */
        const choices = rest.map((metric, i) => [`${i}`, labelOf(metric, app.analysis.scope)]);
        const more = menu(
            "More metrics",
            [["", "More"], ...choices],
            rest.includes(chosen) ? `${rest.indexOf(chosen)}` : "",
            (i) => i && chooseMetric(app, rest[Number(i)]),
        );
        fill(
            element,
            tiles.map((metric) => tile(app, metric)),
            rest.length > 0 && more,
        );
    };
    return { element, update };
}
