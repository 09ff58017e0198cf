// The instructions of the functions with the most CPU time, between their source lines.
import { keptWhile } from "../data/analysis.js";
import { functionsOfListings, sumCode } from "../data/instruction_costs.js";
import { searcher } from "../data/filter.js";
import { amountElement, showShare } from "../ui/amounts.js";
import { button, el, fill, percentOf, segments } from "../ui/dom.js";
import { functionList, listingTable, sourceView } from "./source.js";

/** @typedef {import("../data/analysis.js").Analysis} Analysis */

const MAX_CALLEES = 5;

/** Those of two builds cannot be compared. @param {Analysis} analysis */
function codeOf({ run, comparing }) {
    return comparing ? undefined : run.code;
}

/**
 * The listings in which a function or a line has a cost.
 * @param {Analysis} analysis @param {number} place
 */
export function findInstructions(analysis, place) {
    const { run, by } = analysis;
    const has = (/** @type {CodeListing} */ { lines }, /** @type {number} */ i) =>
        by === "line"
            ? lines.some((line) => run.placeOf.line[line] === place)
            : by === "function" && functionsOfListings(run)[i].has(place);
    return (codeOf(analysis)?.listings ?? []).flatMap((listing, i) => (has(listing, i) ? [i] : []));
}

/** A row of the table that has no cost. @param {string} kind @param {Child[]} children */
function remarkRow(kind, ...children) {
    return el("tr", kind, el("td", { colspan: 4 }), el("td", "code", children));
}

/** @param {number} count */
function gapRow(count) {
    const text = `${count.toLocaleString("en")} instruction${count === 1 ? "" : "s"}`;
    return count > 0 && remarkRow("after-gap comment", `⋮ ${text}`);
}

/** The source lines that begin at an instruction, the outermost first. @param {Code} code @param {number} row */
function lineRows({ rows, lines, texts }, row) {
    const found = [];
    for (let line = rows.line[row]; found.length < rows.newLines[row]; line = lines.caller[line]) {
        const [file, depth] = [texts[lines.file[line]], lines.depth[line]];
        const place = `${file.slice(file.lastIndexOf("/") + 1) || "?"}:${lines.number[line] || "?"}`;
        const inlined = depth > 0 && `${" ".repeat(depth - 1)}↳ ${texts[lines.name[line]]}  `;
        const where = el("span", { class: "comment", title: file }, inlined, place);
        found.unshift(remarkRow("source-line", where, "  ", texts[lines.text[line]]));
    }
    return found;
}

/**
 * None if the instruction itself says where all of its cost goes.
 * @param {Analysis} analysis @param {Code} code @param {number} row @param {CodeCosts} costs
 */
function calleeRows(analysis, { rows, texts }, row, costs) {
    const callees = [...(costs.callees.get(row) ?? [])].sort((a, b) => b[1] - a[1]);
    const [name] = callees.length === 1 ? callees[0] : [""];
    const isPlain = name.startsWith("code in ")
        ? rows.callsTarget[row]
        : name && name === texts[rows.target[row]].split("@")[0];
    const others = callees.length - MAX_CALLEES;
    return (
        !isPlain && [
            callees
                .slice(0, MAX_CALLEES)
                .map(([callee, value]) =>
                    remarkRow(
                        "callee comment",
                        "      → ",
                        amountElement(analysis, [value]),
                        `  ${callee}`,
                    ),
                ),
            others > 0 && remarkRow("comment", `      → and ${others} more`),
        ]
    );
}

/** @param {Analysis} analysis @param {Code} code @param {CodeListing} listing @param {CodeCosts} costs */
function listingElement(analysis, code, listing, costs) {
    const { rows, texts } = code;
    const numbers = Array.from({ length: listing.rowCount }, (_, i) => listing.firstRow + i);
    const hottest = numbers.reduce((a, b) => (costs.rows.total[b] > costs.rows.total[a] ? b : a));
    const instruction = (/** @type {number} */ row) => {
        const [self, total] = [costs.rows.self[row], costs.rows.total[row]];
        const kinds = [
            total && "costly",
            row === hottest && "hottest",
            rows.isJumpedTo[row] && "jumped-to",
        ];
        return el(
            "tr",
            {
                class: ["instruction", ...kinds.filter(Boolean)].join(" "),
                style: { "--share": percentOf(total / costs.rows.total[hottest]) },
            },
            el("td", "self", self !== 0 && amountElement(analysis, [self])),
            el("td", "total", total !== 0 && amountElement(analysis, [total])),
            el("td", "share", total !== 0 && showShare(analysis, [total])),
            el("td", "number", rows.address[row].toString(16)),
            el(
                "td",
                "code",
                `  ${"↑ ↓"[rows.jump[row] + 1]} ${texts[rows.text[row]]}`,
                rows.target[row] > 0 && el("span", "literal", `  <${texts[rows.target[row]]}>`),
            ),
        );
    };
    const table = listingTable([
        numbers.map((row) => [
            gapRow(rows.skipped[row]),
            lineRows(code, row),
            instruction(row),
            calleeRows(analysis, code, row, costs),
        ]),
        gapRow(listing.skipped),
    ]);
    const showHottest = () => table.querySelector(".hottest")?.scrollIntoView({ block: "center" });
    const pruned =
        "The stacks that were pruned are missing from these costs. --max-stacks 0 keeps all.";
    return el(
        "article",
        {},
        el("h2", {}, listing.name),
        el("p", "path", listing.module),
        [...listing.remarks, ...(code.isPartial ? [pruned] : [])].map((text) =>
            el("p", "view-notes", text),
        ),
        el(
            "div",
            "actions",
            button("Go to the costliest instruction", showHottest, { class: "action" }),
        ),
        table,
    );
}

/** @param {App} app @returns {View} */
function instructionsView(app) {
    const list = functionList("Functions with instructions");
    const listings = el("div", "listings");
    const kept = keptWhile();
    const update = () => {
        const { analysis, state } = app;
        const code = codeOf(analysis);
        if (!code) return;
        const costs = kept([analysis.measure], () => sumCode(code, analysis.measure.values));
        const { self, total } = costs.listings;
        const ranked = [...code.listings.keys()]
            .filter((i) => total[i])
            .sort((a, b) => self[b] - self[a] || total[b] - total[a]);
        const matches = searcher(state.search);
        const found = ranked.filter(
            (i) =>
                matches(code.listings[i].name) ||
                [...functionsOfListings(analysis.run)[i]].some((place) =>
                    matches(analysis.text(place, "name", "function")),
                ),
        );
        const isAsked = analysis.selected >= 0 && ["function", "line"].includes(analysis.by);
        const asked = isAsked ? findInstructions(analysis, analysis.selected) : found;
        const offered = ranked.filter((i) => asked.includes(i));
        const chosen = offered.find((i) => `${i}` === state.listing) ?? offered.at(0);
        list.show(
            found.map((i) => ({
                key: `instructions ${i}`,
                self: amountElement(analysis, [self[i]]),
                total: amountElement(analysis, [total[i]]),
                size: total[i],
                label: el(
                    "span",
                    { class: "place", title: code.listings[i].name },
                    el("span", "tail", code.listings[i].name),
                ),
                isChosen: i === chosen,
                choose: () => app.set({ listing: `${i}`, place: "" }),
            })),
        );
        const lack = isAsked
            ? `The page has no instructions of ${analysis.text(analysis.selected, "brief")} with a cost here. Choose a function from the list, or use cairn list --asm.`
            : "No function with instructions has a cost in this selection. They are chosen by CPU time.";
        fill(
            listings,
            chosen === undefined
                ? el("p", "empty", lack)
                : listingElement(analysis, code, code.listings[chosen], costs),
        );
    };
    return { element: el("div", "source", list.element, listings), update };
}

/** Source lines or instructions, whichever are there and are asked for. @param {App} app @returns {View} */
export function codeView(app) {
    const views = { lines: sourceView(app), instructions: instructionsView(app) };
    const [choice, body] = [el("div", "code-choice"), el("div")];
    const update = () => {
        const { analysis, state } = app;
        const hasLines = Boolean(analysis.run.excerpts?.length);
        const showsCode = codeOf(analysis) && (state.code || !hasLines);
        /** @type {import("../ui/dom.js").Choices} */
        const choices = [
            ["", "Lines"],
            ["asm", "Instructions"],
        ];
        fill(
            choice,
            hasLines &&
                codeOf(analysis) &&
                segments("Show", choices, showsCode ? "asm" : "", (code) => app.set({ code })),
        );
        const view = showsCode ? views.instructions : views.lines;
        if (body.firstChild !== view.element) fill(body, view.element);
        view.update();
    };
    return { element: el("div", {}, choice, body), update };
}
