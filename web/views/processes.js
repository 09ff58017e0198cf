// The tree of processes, and what their resident memory was made of. Both are of the whole run.
import { findMetric } from "../data/history.js";
import { button, card, el, percentOf, swatch } from "../ui/dom.js";
import { counted, showBytes, showCount, showDuration, showPercent } from "../ui/figures.js";

const MAX_PROCESSES = 40;
const MAX_INDENT = 8;
const MAX_ACCOUNTS = 3;
const RESIDENT_PARTS = [
    ["heap_bytes", "Heap", "series-0"],
    ["allocator_bytes", "Allocator's overhead and free memory", "series-1"],
    ["mapped_bytes", "Own mmaps", "series-2"],
    ["file_bytes", "Files and code", "series-3"],
    ["stack_bytes", "Stacks", "series-4"],
    ["cairn_bytes", "Cairn", "series-5"],
    ["unexplained_bytes", "Unexplained", "series-other"],
];

/**
 * The largest images, each after its nearest ancestor among them.
 * @param {ProcessSummary[]} all
 */
function outline(all) {
    const weight = (/** @type {ProcessSummary} */ process) =>
        process.max_rss_bytes || process.peak_bytes || process.cpu_seconds || 0;
    const byImage = new Map(all.map((process) => [process.image, process]));
    const parentOf = (/** @type {ProcessSummary} */ process) =>
        byImage.get(process.parent_image ?? -1);
    // An image that only forked and called exec says nothing of its own.
    const isStep = (/** @type {ProcessSummary} */ process) =>
        process.ending === "exec" &&
        !process.allocations &&
        parentOf(process)?.name === process.name;
    const worthy = all.filter((process) => !isStep(process));
    const kept = new Set(
        [...worthy]
            .sort((a, b) => +!b.image - +!a.image || weight(b) - weight(a))
            .slice(0, MAX_PROCESSES),
    );
    /** @type {{ process: ProcessSummary, depth: number }[]} */
    const rows = [];
    /** @param {ProcessSummary} process */
    const keptParent = (process) => {
        let parent = parentOf(process);
        while (parent && !kept.has(parent)) parent = parentOf(parent);
        return parent;
    };
    const ordered = worthy
        .filter((process) => kept.has(process))
        .map((process) => ({ process, parent: keptParent(process) }));
    /** @param {ProcessSummary | undefined} above @param {number} depth */
    const add = (above, depth) => {
        for (const { process } of ordered.filter(({ parent }) => parent === above)) {
            rows.push({ process, depth });
            add(process, depth + 1);
        }
    };
    add(undefined, 0);
    return { rows, restCount: worthy.length - rows.length };
}

/** @param {App} app */
export function processesCard(app) {
    const {
        run,
        scope: { filter },
    } = app.analysis;
    const { processes, duration_seconds: duration, heap_seen: hasHeap } = run.summary;
    if (processes.length < 2) return undefined;
    const about = findMetric(run, "peak", "")?.estimated ? "≈" : "";
    /** @type {[string, (process: ProcessSummary) => string | false][]} */
    const all = [
        [
            "Peak heap",
            (process) =>
                hasHeap && (process.heap_seen ? about + showBytes(process.peak_bytes) : "not seen"),
        ],
        [
            "Own mmaps",
            (process) => process.mapped_peak_bytes > 0 && showBytes(process.mapped_peak_bytes),
        ],
        ["Max RSS", (process) => process.max_rss_bytes > 0 && showBytes(process.max_rss_bytes)],
        ["Allocations", (process) => process.heap_seen && about + showCount(process.allocations)],
        [
            "CPU",
            (process) => process.cpu_seconds !== null && showDuration(process.cpu_seconds * 1e9),
        ],
    ];
    const columns = all.filter(([, show]) => processes.some(show));
    const { rows, restCount } = outline(processes);
    const row = (/** @type {typeof rows[number]} */ { process, depth }) => {
        const isChosen = filter.byProcess && filter.processes[process.image];
        const choose = () =>
            app.set({ process: isChosen ? "" : `${process.pid}`, thread: "", zoom: "" });
        const label = [
            el("b", {}, process.name),
            el(
                "span",
                "faint",
                process.count > 1 ? `×${showCount(process.count)}` : `${process.pid}`,
            ),
        ];
        const life = {
            left: percentOf(process.start_seconds / duration),
            width: percentOf((process.end_seconds - process.start_seconds) / duration),
        };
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
                    title: process.command ?? "",
                    "aria-pressed": isChosen,
                    "data-key": `process ${process.image}`,
                }),
            ),
            el("td", "life", duration > 0 && el("div", {}, el("i", { style: life }))),
            columns.map(([, show]) => el("td", {}, show(process) || "–")),
        );
    };
    const head = el(
        "tr",
        {},
        el("th", {}, "Process"),
        el("th", "life", duration > 0 && "Lifetime"),
        columns.map(([title]) => el("th", {}, title)),
    );
    const element = card(
        "Processes",
        "Whole run; click one to see it alone",
        el(
            "div",
            "scroller",
            el("table", "processes", el("thead", {}, head), el("tbody", {}, rows.map(row))),
        ),
        restCount > 0 &&
            el(
                "p",
                "faint",
                `${counted(restCount, "smaller process", "smaller processes")}; the menu above has them all.`,
            ),
    );
    element.classList.add("wide");
    return element;
}

/** @param {App} app */
export function residentCard({
    analysis: {
        run,
        scope: { filter },
    },
}) {
    const accounts = run.summary.processes
        .flatMap(({ name, image, resident }) =>
            resident && filter.processes[image] ? [{ name, resident }] : [],
        )
        .sort((a, b) => b.resident.rss_bytes - a.resident.rss_bytes)
        .filter(
            ({ name, resident }, i, all) =>
                resident.rss_bytes * 10 >= all[0].resident.rss_bytes &&
                all.findIndex((other) => other.name === name) === i,
        )
        .slice(0, MAX_ACCOUNTS);
    const account = (/** @type {typeof accounts[number]} */ { name, resident }) => {
        const parts = RESIDENT_PARTS.filter(([key]) => resident[key] > 0).sort(
            ([a], [b]) => resident[b] - resident[a],
        );
        const untouched = resident.heap_asked_bytes - resident.heap_bytes;
        return el(
            "div",
            "account",
            el(
                "p",
                {},
                el("b", {}, name),
                ` held ${showBytes(resident.rss_bytes)} at ${showDuration(resident.seconds * 1e9)}`,
            ),
            el(
                "div",
                "parts",
                parts.map(([key, title, colour]) =>
                    el("i", {
                        title,
                        style: { "flex-grow": `${resident[key]}`, background: `var(--${colour})` },
                    }),
                ),
            ),
            el(
                "ol",
                "legend",
                parts.map(([key, title, colour]) =>
                    el(
                        "li",
                        {},
                        swatch(`var(--${colour})`),
                        el("span", "label", title),
                        el("span", "amount", showBytes(resident[key])),
                        el("span", "share", showPercent(resident[key], resident.rss_bytes)),
                    ),
                ),
            ),
            untouched > resident.rss_bytes / 4 &&
                el(
                    "p",
                    "faint",
                    `${showBytes(untouched)} more of its heap was never touched, or was swapped out.`,
                ),
        );
    };
    return (
        accounts.length > 0 && card("Resident memory", "Near its highest", accounts.map(account))
    );
}
