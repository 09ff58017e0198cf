// The tree of processes, over the whole run.
import { nameImages } from "../data/filter.js";
import { findByRole } from "../data/history.js";
import { button, el, percentOf, wideCard } from "../ui/dom.js";
import { showBytes, showCount, showValue } from "../ui/figures.js";

const MAX_LIFETIMES = 500;
const MAX_INDENT = 8;

/**
 * When it ran; for several of one name, when each did.
 * @param {Run} run
 * @param {OutlineRow} row
 */
function lifetimes({ summary }, { images }) {
    const { processes, duration_seconds: duration } = summary;
    const wanted = new Set(images);
    return processes
        .filter(({ image }) => wanted.has(image))
        .slice(0, MAX_LIFETIMES)
        .map(({ start_seconds: start, end_seconds: end }) =>
            el("i", {
                style: {
                    left: percentOf(start / duration),
                    width: percentOf((end - start) / duration),
                },
            }),
        );
}

/** @param {App} app @param {OutlineRow} row @param {string[]} figures */
function processRow(app, row, figures) {
    const { run } = app.analysis;
    const { image, name, count, depth } = row;
    const id = nameImages(run, row.images);
    const isChosen = app.state.process === id;
    const choose = () => app.set({ process: isChosen ? "" : id, thread: "", zoom: "" });
    const label = [
        el("b", {}, name || "others"),
        el(
            "span",
            "faint",
            count > 1 ? `×${showCount(count)}` : `${run.processes[row.images[0]].id}`,
        ),
    ];
    const title =
        run.summary.processes.find((process) => process.image === image)?.command ?? undefined;
    return el(
        "tr",
        isChosen ? "chosen" : "",
        el(
            "th",
            {
                scope: "row",
                class: depth ? "child" : "",
                style: { "--depth": `${Math.min(depth, MAX_INDENT)}` },
            },
            button(label, choose, {
                title,
                "aria-pressed": isChosen,
                "data-key": `process ${image} ${name}`,
            }),
        ),
        el("td", "life", run.timeline && el("div", {}, lifetimes(run, row))),
        figures.map((text) => el("td", {}, text)),
    );
}

/** @param {App} app */
export function processesCard(app) {
    const { run } = app.analysis;
    if (run.outline.length < 2) return undefined;
    const about = findByRole(run, "isPeak", "")?.estimated ? "≈" : "";
    const qualify = (/** @type {OutlineRow} */ row) => (row.heapWhole ? about : ">");
    const hasHeap = run.summary.heap_seen || run.summary.heap_partly_seen;
    /** @type {[string, (row: OutlineRow) => string | false][]} */
    const all = [
        [
            "Peak heap",
            (row) => hasHeap && (row.heapSeen ? qualify(row) + showBytes(row.peak) : "not seen"),
        ],
        ["Own mmaps", (row) => row.mapped > 0 && showBytes(row.mapped)],
        ["Max RSS", (row) => row.rss > 0 && showBytes(row.rss)],
        ["Allocations", (row) => row.heapSeen && qualify(row) + showCount(row.allocations)],
        ["CPU", (row) => row.cpu > 0 && showValue(row.cpu, "microseconds")],
    ];
    const columns = all.filter(([, show]) => run.outline.some(show));
    const head = el(
        "tr",
        {},
        el("th", {}, "Process"),
        el("th", "life", run.timeline && "Lifetime"),
        columns.map(([title]) => el("th", {}, title)),
    );
    const rows = run.outline.map((row) =>
        processRow(
            app,
            row,
            columns.map(([, show]) => show(row) || "–"),
        ),
    );
    return wideCard(
        "Processes",
        "Whole run; click one to see it alone",
        el(
            "div",
            "scroller",
            el("table", "processes", el("thead", {}, head), el("tbody", {}, rows)),
        ),
        run.outline.some(({ count }) => count > 1) &&
            el(
                "p",
                "faint",
                "For several processes, sizes are the highest one's, and the rest are sums.",
            ),
    );
}
