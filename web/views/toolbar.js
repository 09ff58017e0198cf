// The tabs, the filters and the line that says what the figures below are.
import { followsStacks } from "../data/costs.js";
import { exactPattern, lineMatcher, matcher, patternsOf, withPattern } from "../data/filter.js";
import { amountElement, intervalElement, showAmount, showShare } from "../ui/amounts.js";
import { button, el, fill, menu, segments } from "../ui/dom.js";
import { counted, showValue } from "../ui/figures.js";
import { describeMeasure, describeSpan, findNotes, labelOf } from "../ui/words.js";
import { holdersCaption } from "./holders.js";
import { notesButton } from "./notes.js";
import { clearTime } from "./timeline.js";

/** @typedef {import("../ui/dom.js").Choices} Choices */

/**
 * Those that have data.
 * @param {App} app
 * @returns {Choices}
 */
export function tabsOf({ analysis: { run, scopes } }) {
    /** @type {Choices} */
    const tabs = [
        ["overview", "Overview"],
        ["flame", "Flame graph"],
        ["table", "Table"],
        ["source", "Source"],
    ];
    tabs.length =
        run.excerpts?.length || (run.code && scopes.length === 1)
            ? 4
            : run.rows.node.length
              ? 3
              : 1;
    if (scopes.every((scope) => scope.run.holders)) tabs.push(["holders", "Holders"]);
    return tabs;
}

/** @param {App} app @param {string} view */
export function chooseView(app, view) {
    const isFlat = !followsStacks(app.analysis.by) && view === "flame";
    app.set({ view, ...(isFlat && { by: "function", place: "", zoom: "" }) });
}

/**
 * Each name, and under it each id that shares it. Ids mean nothing in another run.
 * @param {Task[]} tasks @param {boolean} withIds @param {string} chosen
 * @param {string} label for the chosen one, if it is none of those @returns {Choices}
 */
function taskChoices(tasks, withIds, chosen, label = chosen) {
    /** @type {Map<string, Map<number, string>>} */
    const idsByName = new Map();
    for (const { name, id, label: own = name } of tasks)
        idsByName.set(name, (idsByName.get(name) ?? new Map()).set(id, own));
    /** @type {Choices} */
    const choices = [];
    for (const [name, ids] of idsByName) {
        if (name) choices.push([name, ids.size > 1 ? `${name} (all ${ids.size})` : name]);
        for (const [id, own] of ids)
            if ((withIds && (ids.size > 1 || !name)) || `${id}` === chosen)
                choices.push([`${id}`, `${own} · ${id}`]);
    }
    if (chosen && !choices.some(([value]) => value === chosen)) choices.push([chosen, label]);
    return choices;
}

/** @param {import("../data/analysis.js").Scope} scope */
function labelImages({ run, filter }) {
    const tasks = run.processes.filter((_, image) => filter.processes[image]);
    const name = new Set(tasks.map((task) => task.name)).size === 1 ? tasks[0].name : "others";
    return tasks.length === 1 ? `${tasks[0].label} · ${tasks[0].id}` : `${name} ×${tasks.length}`;
}

/** @param {App} app */
function taskMenus(app) {
    const { state, analysis } = app;
    const withIds = !analysis.comparing;
    const processes = taskChoices(
        analysis.scopes.flatMap(({ run }) => run.processes),
        withIds,
        state.process,
        analysis.scope.filter.listsImages ? labelImages(analysis.scope) : state.process,
    );
    const inProcess = analysis.scopes.flatMap(({ run, filter }) =>
        run.threads.filter(({ process }) => filter.processes[process]),
    );
    const threads = taskChoices(inProcess, withIds, state.thread);
    const hasThreads = analysis.scopes.some(
        ({ run }) => new Set(run.threads.map(({ process }) => process)).size < run.threads.length,
    );
    return [
        (processes.length > 1 || state.process) &&
            menu("Process", [["", "All processes"], ...processes], state.process, (process) =>
                app.set({ process, thread: "", zoom: "" }),
            ),
        ((hasThreads && threads.length > 1 && state.view !== "holders") || state.thread) &&
            menu("Thread", [["", "All threads"], ...threads], state.thread, (thread) =>
                app.set({ thread, zoom: "" }),
            ),
    ];
}

/** @param {App} app */
function groupingMenu(app) {
    const groupings = /** @type {Grouping[]} */ (Object.keys(app.page.places));
    const offered = groupings.filter(
        (by) =>
            followsStacks(by) ||
            (app.state.view !== "flame" && app.page.places[by].name.length > 1),
    );
    return menu(
        "Group",
        offered.map((by) => [by, `By ${by}`]),
        app.analysis.by,
        (by) => app.set({ by, place: "", zoom: "" }),
    );
}

/** @param {App} app */
function chips(app) {
    const {
        run,
        scope: { span },
    } = app.analysis;
    const plain = (/** @type {string} */ pattern) =>
        pattern.replace(/^\^(.*)\$$/, (_, name) => name.replace(/\\(.)/g, "$1"));
    /** @param {string} text @param {() => void} clear */
    const chip = (text, clear) =>
        button(el("span", {}, text), clear, { class: "chip", title: `Clear: ${text}` });
    /** @param {"focus" | "ignore"} key @param {string} words */
    const filterChips = (key, words) =>
        patternsOf(app.state[key]).map((pattern, _, all) =>
            chip(`${words} ${plain(pattern)}`, () =>
                app.set({ [key]: all.filter((other) => other !== pattern).join("\n") }),
            ),
        );
    return [
        span.kind !== "run" &&
            app.state.view !== "holders" &&
            chip(describeSpan(run, span, span.heap), () => clearTime(app)),
        filterChips("focus", "Only through"),
        filterChips("ignore", "Not through"),
    ];
}

/**
 * The pattern that matches what the search found. A filter heeds case, and a search does not.
 * @param {App} app @param {number[]} found places
 */
function patternOfSearch({ page, analysis, state: { search } }, found) {
    const names = [...new Set(found.map((place) => analysis.text(place)))];
    const isLine = [...page.places.line.line.keys()].some(lineMatcher(page, search));
    const isPlain = !/[^\w\s|:^$.*]/.test(search); // so it reads the same in a terminal
    return isLine || (isPlain && names.every(matcher(search, "")))
        ? search
        : names.map(exactPattern).join("|");
}

/** @param {App} app */
function describeMatches(app) {
    const { analysis, state } = app;
    const { matches, sides, spread, by, metric } = analysis;
    if (!matches) return "";
    const found = [...matches.keys()].filter(
        (place) => matches[place] && analysis.costsOf(place, "total").some(Boolean),
    );
    const values = sides.map((side) => side.through(by, matches));
    const text = found.length
        ? `${counted(found.length, "match", "matches")}: ${showAmount(metric, values)}, ${showShare(analysis, values)}`
        : "No match";
    /** @param {"focus" | "ignore"} key @param {string} label */
    const apply = (key, label) =>
        button(
            label,
            () => {
                const filter = withPattern(state[key], patternOfSearch(app, found));
                app.set({ [key]: filter, search: "", zoom: "" });
            },
            { class: "link" },
        );
    return [
        el("output", { class: "matched", "data-values": values.join(" ") }, text),
        found.length > 0 && [
            intervalElement(metric, values[0], spread?.through(by, matches)),
            (by === "function" || by === "line") && [
                apply("focus", "Focus on them"),
                apply("ignore", "Ignore them"),
            ],
        ],
    ];
}

/** @param {App} app @returns {View} */
export function toolbarView(app) {
    const tabs = el("nav", { "aria-label": "View" });
    const menus = el("div", "menus");
    const search = el("input", {
        type: "search",
        id: "search",
        placeholder: "Search or filter",
        "aria-label": "Search",
        spellcheck: false,
    });
    search.addEventListener("input", () => {
        const view = app.state.view === "overview" ? "table" : app.state.view;
        app.set({ search: search.value, view }, Boolean(app.state.search));
    });
    const update = () => {
        if (search.value !== app.state.search) search.value = app.state.search;
        fill(
            tabs,
            tabsOf(app).map(([view, label]) =>
                button(label, () => chooseView(app, view), {
                    "aria-current": view === app.state.view,
                    "data-key": `tab ${view}`,
                }),
            ),
        );
        fill(menus, taskMenus(app), app.state.view !== "holders" && groupingMenu(app));
    };
    return { element: el("div", "toolbar", tabs, menus, search), update };
}

/** @param {App} app */
export function toggleMine(app) {
    app.set({ mine: app.state.mine ? "" : "1", zoom: "", trail: "" });
}

/** @param {App} app */
function mineButton(app) {
    return (
        app.analysis.scopes.some(({ run }) => run.myLines.length) &&
        button("My code only", () => toggleMine(app), {
            class: "toggle",
            title: "Charges what libraries cost to your code that calls them",
            "aria-pressed": Boolean(app.state.mine),
            "data-key": "mine",
        })
    );
}

/** @param {App} app */
function viewOptions(app) {
    const { state, analysis } = app;
    const canFold =
        analysis.metric.folds &&
        !app.page.foldingOptions.includes("--keep-wrappers") &&
        analysis.sides.some(({ run: { rows } }) =>
            rows.site.some((site, row) => site !== rows.node[row]),
        );
    return el(
        "div",
        "options",
        notesButton(app),
        mineButton(app),
        canFold &&
            button(
                "Show wrappers",
                () => app.set({ wrappers: state.wrappers ? "" : "1", zoom: "" }),
                {
                    class: "toggle",
                    title: "operator new, standard containers, xmalloc and the like are otherwise folded into their callers",
                    "aria-pressed": Boolean(state.wrappers),
                    "data-key": "wrappers",
                },
            ),
        state.view === "table" &&
            analysis.comparing &&
            segments(
                "Order",
                [
                    ["", "Largest change"],
                    ["more", "Growth"],
                    ["less", "Shrinkage"],
                ],
                state.trend,
                (trend) => app.set({ trend, sort: state.sort === "total" ? "total" : "self" }),
            ),
        state.view === "flame" &&
            segments(
                "Direction",
                [
                    ["root", "From the root"],
                    ["leaf", "From the leaf"],
                ],
                state.from,
                (from) => app.set({ from, zoom: "" }),
            ),
    );
}

/** @param {App} app @returns {View} */
export function captionView(app) {
    const element = el("div", "caption");
    const update = () => {
        if (app.state.view === "holders") {
            const { headline, options } = holdersCaption(app);
            fill(
                element,
                el("p", "headline", headline, chips(app)),
                el("div", "options", notesButton(app), mineButton(app), options),
            );
            return;
        }
        const { analysis } = app;
        const { metric, measure, sides, comparing } = analysis;
        const totals = sides.map((side) => side.measure.total);
        const facts = comparing
            ? [
                  totals.map((total) => showValue(total, metric.unit)).join(" → "),
                  showShare(analysis, totals),
              ]
            : describeMeasure(analysis);
        const notes = findNotes(analysis, app.state);
        fill(
            element,
            el(
                "p",
                "headline",
                el("b", {}, labelOf(metric, analysis.scope)),
                !measure.unknown && amountElement(analysis, totals),
                !comparing &&
                    !measure.unknown &&
                    intervalElement(metric, measure.total, analysis.spread?.measure.total),
                facts.length > 0 && el("span", "faint", facts.join(" · ")),
                chips(app),
                describeMatches(app),
            ),
            viewOptions(app),
            notes.length > 0 && el("p", "view-notes", notes.join(" ")),
        );
    };
    return { element, update };
}
