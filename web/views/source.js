// The source of the costly functions, with each line's cost.
import { amountOf } from "../data/analysis.js";
import { lineMatcher, searcher } from "../data/filter.js";
import { remembered } from "../data/costs.js";
import { sumOf } from "../data/history.js";
import { amountElement, placeLabel, showShare, trendOf } from "../ui/amounts.js";
import { button, el, fill, percentOf } from "../ui/dom.js";

/** @typedef {import("../data/analysis.js").Analysis} Analysis */

const KEYWORDS =
    "auto|bool|break|case|catch|char|class|const|constexpr|continue|default|delete|do|double|else|enum|extern|" +
    "float|fn|for|func|goto|if|impl|inline|int|let|long|loop|match|mut|namespace|new|pub|return|short|sizeof|" +
    "static|struct|switch|template|throw|try|typedef|typename|unsigned|using|void|volatile|while";
const TOKENS = new RegExp(
    `(//.*|/\\*.*?(?:\\*/|$)|^\\s*\\*(?: .*|/)$|"(?:[^"\\\\]|\\\\.)*"|'(?:[^'\\\\]|\\\\.)'|\\b(?:${KEYWORDS})\\b)`,
);

/** By excerpt, its function's place, and by line number the places of its lines, and those that only the base has. */
const linesOf = remembered((/** @type {Page} */ page) => {
    const { excerpts = [], placeOf } = page.runs[page.runs.length - 1];
    const { name, file, line } = page.places.line;
    const entries = excerpts.map((excerpt) => ({
        excerpt,
        function: -1,
        lines: /** @type {Map<number, Set<number>>} */ (new Map()),
        removed: /** @type {Set<number>} */ (new Set()),
    }));
    const byKey = new Map(
        entries.map((entry) => [`${entry.excerpt.name}\0${entry.excerpt.file}`, entry]),
    );
    placeOf.line.forEach((place, index) => {
        const entry = byKey.get(`${page.texts[name[place]]}\0${page.texts[file[place]]}`);
        if (!entry) return;
        entry.function = placeOf.function[index];
        entry.lines.set(line[place], (entry.lines.get(line[place]) ?? new Set()).add(place));
    });
    const known = new Set(placeOf.line);
    const base = page.runs[0].placeOf;
    const byFunction = new Map(entries.toReversed().map((entry) => [entry.function, entry]));
    base.line.forEach(
        (place, index) =>
            known.has(place) || byFunction.get(base.function[index])?.removed.add(place),
    );
    return entries.filter((entry) => entry.function >= 0);
});

/** @typedef {ReturnType<typeof linesOf>[number]} Listing */

/**
 * The listings of a function or a line.
 * @param {Analysis} analysis
 * @param {number} place
 */
function listingsOf({ page, by, places, run }, place) {
    const has = (/** @type {Listing} */ listing) =>
        by === "line"
            ? listing.lines.get(places.line[place])?.has(place) || listing.removed.has(place)
            : by === "function" && listing.function === place;
    return run.excerpts ? linesOf(page).filter(has) : [];
}

/** @param {Analysis} analysis @param {number} place */
export function findExcerpt(analysis, place) {
    return listingsOf(analysis, place).at(0)?.excerpt;
}

/** @param {string} text */
function highlight(text) {
    return text
        .split(TOKENS)
        .map((part, i) =>
            i % 2
                ? el(
                      "span",
                      /^\w/.test(part) ? "keyword" : /^["']/.test(part) ? "literal" : "comment",
                      part,
                  )
                : part,
        );
}

/** @param {Child} rows */
export function listingTable(rows) {
    const head = el(
        "tr",
        {},
        el("th", {}, "Self"),
        el("th", { colspan: 2 }, "With callees"),
        el("th"),
        el("th"),
    );
    return el("div", "scroller", el("table", {}, el("thead", {}, head), el("tbody", {}, rows)));
}

/**
 * @typedef {object} Entry
 * @property {string} key
 * @property {Child} self
 * @property {Child} total
 * @property {number} size of its bar
 * @property {Child} label
 * @property {boolean} isChosen
 * @property {() => void} choose
 */

/** The functions to choose from, beside a listing. @param {string} name */
export function functionList(name) {
    const element = el("ol", { class: "bars", "aria-label": name });
    const show = (/** @type {Entry[]} */ entries) => {
        const largest = Math.max(...entries.map(({ size }) => size));
        const scroll = element.scrollTop;
        fill(
            element,
            el(
                "li",
                "rest",
                el("div", {}, el("span", "amount", "Self"), el("span", "amount", "With callees")),
            ),
            entries.map(({ key, self, total, size, label, isChosen, choose }) =>
                el(
                    "li",
                    { style: { "--share": percentOf(size / largest) } },
                    button([self, total, label], choose, {
                        "aria-current": isChosen,
                        "data-key": key,
                    }),
                ),
            ),
        );
        element.scrollTop = scroll;
    };
    return { element, show };
}

/** @param {Analysis} analysis @param {Listing} listing */
function listingElement(analysis, { excerpt, lines, removed }) {
    /** @param {Iterable<number>} places @param {keyof Sums} kind */
    const costOf = (places, kind) =>
        analysis.sides.map((side) =>
            sumOf([...places].map((place) => side.byPlace("line")[kind][place])),
        );
    const hasCost = (/** @type {Iterable<number>} */ places) =>
        costOf(places, "total").some(Boolean);
    const texts = new Map(excerpt.lines.map(({ number, text }) => [number, text]));
    const costly = [...lines].filter(([, places]) => hasCost(places)).map(([number]) => number);
    const numbers = [...new Set([...texts.keys(), ...costly])].sort((a, b) => a - b);
    const gone = analysis.comparing ? [...removed].filter((place) => hasCost([place])) : [];
    const hottest = Math.max(
        ...[...lines.values(), ...gone.map((place) => [place])].map((places) =>
            Math.abs(amountOf(costOf(places, "total"))),
        ),
    );
    /** @param {Iterable<number>} places @param {boolean} isAfterGap @param {string} number @param {Child} code */
    const row = (places, isAfterGap, number, code) => {
        const [self, total] = [costOf(places, "self"), costOf(places, "total")];
        const isCostly = total.some(Boolean);
        const classes = `${isCostly ? "costly" : ""} ${trendOf(analysis, total)} ${isAfterGap ? "after-gap" : ""}`;
        return el(
            "tr",
            { class: classes, style: { "--share": percentOf(amountOf(total) / hottest) } },
            el("td", "self", self.some(Boolean) && amountElement(analysis, self)),
            el("td", "total", isCostly && amountElement(analysis, total)),
            el("td", "share", isCostly && showShare(analysis, total)),
            el("td", "number", number),
            el("td", "code", code),
        );
    };
    const rows = [
        numbers.map((number, i) =>
            row(
                lines.get(number) ?? [],
                i > 0 && number > numbers[i - 1] + 1,
                number ? `${number}` : "?",
                highlight(texts.get(number) ?? ""),
            ),
        ),
        gone.map((place, i) =>
            row(
                [place],
                !i,
                "–",
                el(
                    "span",
                    "comment",
                    `Only in the base, at ${analysis.text(place, "source", "line")}`,
                ),
            ),
        ),
    ];
    return el(
        "article",
        {},
        el("h2", {}, excerpt.name),
        el("p", "path", excerpt.file),
        excerpt.remark && el("p", "view-notes", excerpt.remark),
        listingTable(rows),
    );
}

/** @param {App} app @returns {View} */
export function sourceView(app) {
    const list = functionList("Functions with source");
    const listings = el("div", "listings");
    const update = () => {
        const { analysis, page, state } = app;
        /** @param {number} place @param {keyof Sums} kind */
        const costOf = (place, kind) =>
            analysis.sides.map((side) => side.byPlace("function")[kind][place]);
        /** @param {number} place @param {keyof Sums} kind */
        const sizeOf = (place, kind) => Math.abs(amountOf(costOf(place, kind)));
        const matches = searcher(state.search);
        const isAtLine = lineMatcher(page, state.search);
        const isFound = (/** @type {Listing} */ { excerpt, lines }) =>
            matches(excerpt.name) ||
            [...lines.values()].some((places) => [...places].some(isAtLine));
        const functions = [
            ...new Set(
                linesOf(page)
                    .filter(isFound)
                    .map((listing) => listing.function),
            ),
        ]
            .filter((place) => costOf(place, "total").some(Boolean))
            .sort(
                (a, b) =>
                    sizeOf(b, "self") - sizeOf(a, "self") ||
                    sizeOf(b, "total") - sizeOf(a, "total"),
            );
        const isAsked = analysis.selected >= 0 && ["function", "line"].includes(analysis.by);
        const chosen = isAsked
            ? listingsOf(analysis, analysis.selected).at(0)?.function
            : functions[0];
        list.show(
            functions.map((place) => ({
                key: `source ${place}`,
                self: amountElement(analysis, costOf(place, "self")),
                total: amountElement(analysis, costOf(place, "total")),
                size: sizeOf(place, "total"),
                label: placeLabel(analysis, place, "function"),
                isChosen: place === chosen,
                choose: () =>
                    app.set({
                        by: "function",
                        place: `${place}`,
                        ...(state.by !== "function" && { zoom: "" }),
                    }),
            })),
        );
        const shown = linesOf(page).filter((listing) => listing.function === chosen);
        fill(
            listings,
            shown.length
                ? shown.map((listing) => listingElement(analysis, listing))
                : el(
                      "p",
                      "empty",
                      isAsked
                          ? `The page has no source of ${analysis.text(analysis.selected, "brief")}. Choose a function from the list.`
                          : "No function with source has a cost in this selection.",
                  ),
        );
    };
    return { element: el("div", "source", list.element, listings), update };
}
