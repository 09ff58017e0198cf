// The table of places. What is not shown is one row, so the own costs add up to the total.
import { amountOf, keptWhile } from "../data/analysis.js";
import { followsStacks } from "../data/costs.js";
import { amountElement, intervalElement, placeLabel, showShare, trendOf } from "../ui/amounts.js";
import { button, el, fill, percentOf } from "../ui/dom.js";
import { counted, showValue } from "../ui/figures.js";

/** @typedef {import("../data/analysis.js").Analysis} Analysis */

const FIRST_ROWS = 100;

/**
 * The places that have a cost, or one that changed. Noise comes last.
 * @param {Analysis} analysis
 * @param {State} state
 */
function sortPlaces(analysis, { sort, trend }) {
    const sign = analysis.comparing && (trend === "more" ? 1 : trend === "less" ? -1 : 0);
    const key = sort.replace(/^-/, "");
    const entries = [];
    for (let place = 0; place < analysis.places.name.length; place++) {
        const self = analysis.costsOf(place, "self");
        const total = analysis.costsOf(place, "total");
        if (!amountOf(self) && !amountOf(total)) continue;
        const values = key === "total" ? total : self;
        entries.push({
            place,
            size: sign ? sign * amountOf(values) : Math.abs(amountOf(values)),
            second: Math.abs(amountOf(key === "total" ? self : total)),
            noise: +analysis.isNoise(values),
            name: analysis.text(place),
        });
    }
    entries.sort(
        (a, b) =>
            (key === "name" ? 0 : a.noise - b.noise || b.size - a.size || b.second - a.second) ||
            Number(a.name > b.name) - Number(a.name < b.name),
    );
    const places = entries.map(({ place }) => place);
    return key === sort ? places : places.reverse();
}

/** @param {App} app @param {string} key @param {string} label @param {number} span */
function sortingHeader(app, key, label, span) {
    const { sort } = app.state;
    const isDescending = (sort === key) !== (key === "name");
    const order =
        sort.replace(/^-/, "") !== key ? "none" : isDescending ? "descending" : "ascending";
    const choose = () => app.set({ sort: sort === key ? `-${key}` : key }, true);
    return el(
        "th",
        { class: key, colspan: span, "aria-sort": order },
        button(label, choose, { "data-key": `sort ${key}` }),
    );
}

/**
 * @param {Analysis} analysis
 * @param {keyof Sums} kind
 * @param {number[]} values
 * @param {number} [variance]
 */
function costCells(analysis, kind, values, variance) {
    const largest = Math.max(...analysis.sides.map(({ measure }) => measure.total));
    const style = { "--share": percentOf(amountOf(values) / largest) };
    return [
        el(
            "td",
            kind,
            amountElement(analysis, values),
            values[0] > 0 && intervalElement(analysis.metric, values[0], variance),
        ),
        el(
            "td",
            { class: `meter ${kind} ${trendOf(analysis, values)}`, style },
            el("span", "share", showShare(analysis, values)),
        ),
    ];
}

/** @typedef {[string, Numbers | undefined]} Part A badge, and by place the cost that it is for. */

/**
 * The counts of calls are those of a whole run, so they go only with all of its time or calls.
 * @param {App} app
 */
function callsBeside({ analysis, state }) {
    const { by, comparing, metric, run } = analysis;
    const isWhole = !(state.process || state.thread || state.focus || state.ignore || state.when);
    if (!run.calls || by !== "function" || comparing || !metric.ofThreads || !isWhole)
        return undefined;
    const first = metric.isCalls ? 1 : 0;
    return {
        titles: ["Calls", "Per call"].slice(first),
        /** @param {number} place */
        cells: (place) =>
            (run.calls?.[place] ?? ["", ""]).slice(first).map((text) => el("td", "calls", text)),
    };
}

/**
 * @param {App} app
 * @param {number} place
 * @param {(keyof Sums)[]} kinds
 * @param {Part[]} parts
 * @param {boolean} isTabStop
 */
function placeRow(app, place, kinds, parts, isTabStop) {
    const { analysis } = app;
    const variances = analysis.spread?.byPlace(analysis.by);
    const self = analysis.costsOf(place, "self");
    const [badge] = parts.find(([, sums]) => sums?.[place] && sums[place] === self[0]) ?? [];
    const choose = () =>
        followsStacks(analysis.by) && app.set({ place: `${place}` }, analysis.selected >= 0);
    return el(
        "tr",
        {
            tabindex: isTabStop ? 0 : -1,
            "aria-selected": place === analysis.selected,
            "data-key": `row ${place}`,
            click: choose,
        },
        kinds.map((kind) =>
            costCells(analysis, kind, analysis.costsOf(place, kind), variances?.[kind][place]),
        ),
        callsBeside(app)?.cells(place),
        el(
            "td",
            "name",
            el(
                "div",
                {},
                placeLabel(analysis, place),
                badge && el("span", "badge", badge),
                analysis.comparing &&
                    self.some(Boolean) &&
                    el(
                        "span",
                        "sides",
                        self.map((value) => showValue(value, analysis.metric.unit)).join(" → "),
                    ),
            ),
        ),
    );
}

/** @param {KeyboardEvent} event */
function moveBetweenRows(event) {
    const row = event.target;
    if (!(row instanceof HTMLTableRowElement)) return;
    const next = {
        ArrowDown: row.nextElementSibling,
        ArrowUp: row.previousElementSibling,
        Enter: row,
    }[event.key];
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
    next.click();
}

/** @param {App} app @returns {View} */
export function tableView(app) {
    const element = el("div", "places");
    element.addEventListener("keydown", moveBetweenRows);
    const keptOrder = keptWhile();
    let limit = FIRST_ROWS;
    const showMore = () => {
        limit *= 4;
        update();
    };
    const update = () => {
        const { analysis, state } = app;
        const { by, matches, sides, metric, measure } = analysis;
        /** @type {(keyof Sums)[]} */
        const kinds = followsStacks(by) ? ["self", "total"] : ["self"];
        const all = keptOrder([sides, by, state.sort, state.trend], () =>
            sortPlaces(analysis, state),
        );
        const wanted = matches ? all.filter((place) => matches[place]) : all;
        const shown = wanted.slice(0, limit);
        const rest = sides.map((side) =>
            shown.reduce((sum, place) => sum - side.byPlace(by).self[place], side.measure.total),
        );
        const own = analysis.comparing
            ? undefined
            : metric.runtime?.map((value, row) => measure.values[row] && value);
        const { costs, myLines } = analysis;
        const foreign =
            myLines &&
            !analysis.comparing &&
            measure.values.map((value, row) =>
                myLines[costs.tree.line[costs.sites[row]]] ? 0 : value,
            );
        /** @type {Part[]} */
        const parts = [
            ["the runtime's", own && costs.sumByPlace(by, own).self],
            ["not mine", foreign ? costs.sumByPlace(by, foreign).self : undefined],
        ];
        const tabStop = shown.includes(analysis.selected) ? analysis.selected : shown[0];
        const restLabel = [
            all.length > shown.length && counted(all.length - shown.length, "other place"),
            analysis.comparing && "what did not change",
        ]
            .filter(Boolean)
            .join(", and ");
        const restRow = el(
            "tr",
            {},
            costCells(analysis, "self", rest),
            kinds.length > 1 && [el("td", "total"), el("td", "total")],
            callsBeside(app)?.cells(-1),
            el(
                "td",
                "name",
                el(
                    "div",
                    "faint",
                    restLabel,
                    wanted.length > shown.length &&
                        button("Show more", showMore, { class: "action" }),
                ),
            ),
        );
        const head = el(
            "tr",
            {},
            sortingHeader(app, "self", "Self", 2),
            kinds.length > 1 && sortingHeader(app, "total", "With callees", 2),
            callsBeside(app)?.titles.map((title) =>
                el("th", { class: "calls", "aria-sort": "none" }, title),
            ),
            sortingHeader(app, "name", by[0].toUpperCase() + by.slice(1), 1),
        );
        fill(
            element,
            all.length
                ? el(
                      "table",
                      { role: "grid", "aria-label": "Places" },
                      el("thead", {}, head),
                      el(
                          "tbody",
                          {},
                          shown.map((place) =>
                              placeRow(app, place, kinds, parts, place === tabStop),
                          ),
                      ),
                      restLabel && el("tfoot", {}, restRow),
                  )
                : el(
                      "p",
                      "empty",
                      analysis.comparing ? "Nothing changed." : "Nothing in this selection.",
                  ),
        );
    };
    return { element, update };
}
