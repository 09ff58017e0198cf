// The tree of holders: what would be freed if each variable or field let go.
import { amountOf } from "../data/analysis.js";
import { searcher } from "../data/filter.js";
import { sumOf } from "../data/history.js";
import { pathText, scansAt } from "../data/holders.js";
import { placeLabel } from "../ui/amounts.js";
import { button, card, el, fill, menu, percentOf, segments } from "../ui/dom.js";
import {
    counted,
    showBytes,
    showChange,
    showCount,
    showDuration,
    showExact,
    showGrowth,
    showPercent,
} from "../ui/figures.js";

/** @typedef {import("../data/holders.js").HolderTree} HolderTree */

const LEAST_SHOWN_SHARE = 0.01;
const LEAST_OPEN_SHARE = 0.05;
const LEAST_CHILDREN = 5;
const MORE_CHILDREN = 50;
const MAX_IN_CARD = 6;
const NEARLY_ALL = 0.9;

/** @param {number[]} values */
function trendClass(values) {
    return values.length < 2 ? "" : ["less", "steady", "more"][Math.sign(amountOf(values)) + 1];
}

/** @param {number[]} values */
function bytesElement(values) {
    const attributes = {
        class: `amount ${trendClass(values)}`,
        title: values.map((value) => showExact(value, "bytes")).join(" → "),
        "data-values": values.join(" "),
    };
    const amount = amountOf(values);
    return el(
        "span",
        attributes,
        values.length > 1 ? showChange(amount, "bytes") : showBytes(amount),
    );
}

/** @param {HolderTree} tree @param {number[]} values */
function shareElement(tree, values) {
    const text = values.length > 1 ? showGrowth(values) : showPercent(values[0], tree.bytes[0][0]);
    return el("span", "share", text);
}

/** @param {App} app @param {string} moment */
function labelMoment({ analysis: { run, comparing } }, moment) {
    if (moment !== "end") return moment === "peak" ? "near the peak" : `at ${moment}`;
    return comparing ? "at the end" : run.summary.ending === "running" ? "now" : "at exit";
}

/** @param {App} app @param {HolderTree} tree */
function describeScans({ analysis: { scope, comparing }, state }, tree) {
    const scans = scansAt(scope, tree.moment);
    const bytes = sumOf(scans.map((scan) => scan.bytes));
    const isOne = scans.length === 1 && scope.run.processes[scans[0].process].count === 1;
    const total = tree.bytes[0].at(-1) ?? 0;
    if (comparing) return [tree.bytes[0].map(showBytes).join(" → "), showGrowth(tree.bytes[0])];
    return [
        total !== bytes && `${showPercent(total, bytes)} of ${showBytes(bytes)}`,
        isOne && `at ${showDuration(scans[0].ns)}`,
        tree.moment === "peak" &&
            (!isOne
                ? "each process near its own"
                : scans[0].peak > 0 &&
                  `scanned at ${showPercent(bytes, scans[0].peak)} of the peak of ${showBytes(scans[0].peak)}`),
        total > 0 && `${showPercent(tree.typedBytes, total)} has a type`,
        state.thread && "of all threads",
    ];
}

/**
 * The line above the tree, and the choices beside it.
 * @param {App} app
 */
export function holdersCaption(app) {
    const { holders: tree, moments } = app.analysis;
    if (!tree) return { headline: el("b", {}, "Holders") };
    /** @type {import("../ui/dom.js").Choices} */
    const choices = moments.map((moment) => [moment, `Held ${labelMoment(app, moment)}`]);
    return {
        headline: [
            el("b", {}, `Held ${labelMoment(app, tree.moment)}`),
            bytesElement(tree.bytes[0]),
            el("span", "faint", describeScans(app, tree).filter(Boolean).join(" · ")),
        ],
        options: [
            moments.length > 1 &&
                menu("Moment", choices, tree.moment, (moment) => app.set({ moment })),
            segments(
                "Rows",
                [
                    ["", "By holder"],
                    ["type", "By type"],
                ],
                tree.byType ? "type" : "",
                (rank) => app.set({ rank }),
            ),
        ],
    };
}

/** @param {{ share: number }} part */
function labelShare({ share }) {
    return share < NEARLY_ALL ? `${Math.max(1, Math.round(100 * share))}% ` : "";
}

/** @param {HolderTree} tree @param {number} node */
function describeHolder(tree, node) {
    const { kind, name, type, elementType, source, scope } = tree.nodes[node];
    const count = tree.elements[node];
    const holder = tree.byType ? tree.mainPathOf(node) : undefined;
    const remark = [
        kind === "thread-local" && kind,
        scope && `in ${scope}`,
        source,
        count > 0 &&
            (elementType
                ? `${showCount(count)} ${elementType === "entries" ? "" : "× "}${elementType}`
                : counted(count, kind === "other" ? "holder" : "item")),
        holder &&
            `${labelShare(holder)}in ${pathText(tree.page.holderPaths, holder.number, tree.topPath)}`,
    ]
        .filter(Boolean)
        .join(" · ");
    return [
        type && type !== name && el("span", { class: "type", title: type }, type),
        el("span", { class: "remark", title: remark }, remark),
    ];
}

/** @param {App} app @param {HolderTree} tree @param {number} node */
function originElement(app, tree, node) {
    const line = tree.mainLineOf(node);
    /** @param {number} place */
    const show = (place) => {
        const role = tree.moment === "peak" ? "isPeak" : "isLive";
        const metric = app.analysis.metrics.find((other) => other[role] && !other.pool);
        app.set({
            ...{ view: "table", by: "line", place: `${place}`, search: "", zoom: "", when: "" },
            ...(metric && { metric: metric.name, pool: "" }),
        });
    };
    return (
        line &&
        button([labelShare(line), placeLabel(app.analysis, line.number, "line")], () =>
            show(line.number),
        )
    );
}

/**
 * By node, while there is a search: 2 if it matches, and 1 if it leads to a match.
 * @param {HolderTree} tree @param {string} search
 */
function findMatches({ nodes, weights }, search) {
    if (!search) return undefined;
    const matches = searcher(search);
    const found = new Uint8Array(nodes.length);
    for (let node = nodes.length - 1; node > 0; node--) {
        const { name, type, parent } = nodes[node];
        if (weights[node] && (matches(name) || matches(type))) found[node] = 2;
        if (found[node]) found[parent] = 1;
    }
    return found;
}

export class HoldersView {
    /** @param {App} app */
    constructor(app) {
        this.app = app;
        /** @type {Map<HolderPath, boolean>} The nodes that were opened or closed by hand. */
        this.opened = new Map();
        /** @type {Map<HolderPath, number>} How many children were asked for. */
        this.limits = new Map();
        /** @type {Uint8Array | undefined} */
        this.found = undefined;
        this.element = el("div", "places holders");
        this.element.addEventListener("keydown", (event) => this.press(event));
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const row = event.target;
        if (!(row instanceof HTMLTableRowElement) || event.altKey) return;
        const expanded = row.getAttribute("aria-expanded");
        const rows = [...this.element.querySelectorAll("tbody tr")];
        const levelOf = (/** @type {Element} */ other) => Number(other.getAttribute("aria-level"));
        const next = {
            ArrowDown: row.nextElementSibling,
            ArrowUp: row.previousElementSibling,
            ArrowRight: expanded === "true" ? row.nextElementSibling : row,
            ArrowLeft:
                expanded === "true"
                    ? row
                    : rows
                          .slice(0, rows.indexOf(row))
                          .findLast((one) => levelOf(one) < levelOf(row)),
            Enter: row,
        }[event.key];
        if (!(next instanceof HTMLElement)) return;
        event.preventDefault();
        if (next === row) row.click();
        else next.focus();
    }

    /** @param {HolderTree} tree @param {number[]} bytes @param {number[]} blocks */
    figures(tree, bytes, blocks) {
        const style = { "--share": percentOf(amountOf(bytes) / tree.weights[0]) };
        const count = amountOf(blocks);
        return [
            el("td", "total", bytesElement(bytes)),
            el("td", { class: `meter ${trendClass(bytes)}`, style }, shareElement(tree, bytes)),
            el("td", "blocks", blocks.length > 1 ? showChange(count, "count") : showCount(count)),
        ];
    }

    /**
     * @param {string} key @param {number} level @param {boolean | undefined} isOpen
     * @param {() => unknown} click @param {Child[]} cells
     */
    row(key, level, isOpen, click, ...cells) {
        const attributes = {
            tabindex: -1,
            "aria-level": level + 1,
            "aria-expanded": isOpen,
            "data-key": key,
            style: { "--depth": `${level}` },
            click: (/** @type {Event} */ { target }) => {
                if (target instanceof Element && target.closest("button")) return;
                click();
                this.app.set({}, true);
            },
        };
        return el("tr", attributes, cells);
    }

    /** @param {HolderTree} tree @param {number} node @param {number} level @returns {Child} */
    branch(tree, node, level) {
        const path = tree.nodes[node];
        const found = this.found?.[node];
        const isOpen = tree.children[node].length
            ? found === 1 ||
              (this.opened.get(path) ?? tree.weights[node] >= LEAST_OPEN_SHARE * tree.weights[0])
            : undefined;
        const name = el(
            found === 2 ? "mark" : "b",
            { class: path.kind, title: pathText(tree.nodes, node, tree.top) },
            path.name,
        );
        return [
            this.row(
                `holder ${node}`,
                level,
                isOpen,
                () => this.opened.set(path, !isOpen),
                this.figures(tree, tree.bytes[node], tree.blocks[node]),
                el("td", "name", el("div", {}, name, describeHolder(tree, node))),
                el("td", "origin", originElement(this.app, tree, node)),
            ),
            isOpen && this.childRows(tree, node, level + 1),
        ];
    }

    /** @param {HolderTree} tree @param {number} parent @param {number} level @returns {Child} */
    childRows(tree, parent, level) {
        const all = tree.children[parent];
        const limit = this.limits.get(tree.nodes[parent]) ?? LEAST_CHILDREN;
        const { found } = this;
        const isSought = found && (parent === tree.top || found[parent] === 1);
        const isShown = (/** @type {number} */ node, /** @type {number} */ rank) =>
            isSought && limit === LEAST_CHILDREN
                ? found[node] > 0
                : rank < limit ||
                  tree.nodes[node].kind === "lost" ||
                  tree.weights[node] >= LEAST_SHOWN_SHARE * tree.weights[0];
        const rest = all.filter((node, rank) => !isShown(node, rank));
        const sumRest = (/** @type {number[][]} */ values) =>
            values[0].map((_, side) => sumOf(rest.map((node) => values[node][side])));
        const label = counted(rest.length, tree.byType ? "other type" : "other holder");
        return [
            all.filter(isShown).map((node) => this.branch(tree, node, level)),
            rest.length > 0 &&
                this.row(
                    `rest ${parent}`,
                    level,
                    false,
                    () => this.limits.set(tree.nodes[parent], limit + MORE_CHILDREN),
                    this.figures(tree, sumRest(tree.bytes), sumRest(tree.blocks)),
                    el("td", "name", el("div", "faint", label)),
                    el("td", "origin"),
                ),
        ];
    }

    update() {
        const { analysis, state } = this.app;
        const tree = analysis.holders;
        if (!tree?.weights[0]) {
            const text = !tree
                ? "No selected process was scanned."
                : analysis.comparing
                  ? "Nothing changed."
                  : "Nothing in this selection.";
            fill(this.element, el("p", "empty", text));
            return;
        }
        this.found = findMatches(tree, state.search);
        const head = el(
            "tr",
            {},
            el("th", { colspan: 2 }, analysis.comparing ? "Change" : "Held"),
            el("th", "blocks", "Blocks"),
            el("th", "name", tree.byType ? "Type" : "Holder"),
            el("th", "origin", "Allocated by"),
        );
        const body = el("tbody", {}, this.childRows(tree, tree.top, 0));
        body.firstElementChild?.setAttribute("tabindex", "0");
        const attributes = { role: "treegrid", "aria-label": "Holders" };
        fill(this.element, el("table", attributes, el("thead", {}, head), body));
    }
}

/**
 * For the overview.
 * @param {App} app
 */
export function holdersCard(app) {
    const { holders: tree, metric } = app.analysis;
    if (!tree?.weights[0] || metric.ofThreads || metric.pool || app.state.thread) return undefined;
    const bar = (/** @type {number} */ node) => {
        const values = tree.bytes[node];
        const name = pathText(tree.nodes, node, tree.top);
        const label = el(
            "span",
            { class: "place", title: name },
            el("span", "tail", name),
            el("span", "where", tree.nodes[node].type),
        );
        const style = { "--share": percentOf(amountOf(values) / tree.weights[0]) };
        return el(
            "li",
            { class: trendClass(values), style },
            button([bytesElement(values), shareElement(tree, values), label], () =>
                app.set({ view: "holders", rank: "", search: "" }),
            ),
        );
    };
    return card(
        "Largest holders",
        `What keeps the heap alive ${labelMoment(app, tree.moment)}`,
        el("ol", "bars", tree.outline(LEAST_SHOWN_SHARE).slice(0, MAX_IN_CARD).map(bar)),
    );
}
