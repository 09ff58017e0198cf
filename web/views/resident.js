// What resident memory was made of: for one process at its moments, and for all over time.
import { findByRole } from "../data/history.js";
import { button, card, el, swatch } from "../ui/dom.js";
import { showBytes, showDuration, showPercent } from "../ui/figures.js";

/** @typedef {[key: string, title: string, colour: string]} Part */

/** @type {Part[]} */
const WHOLE_ALLOCATOR = [["allocator_bytes", "Allocator's overhead and free memory", "series-1"]];

/** @type {Part[]} */
const SPLIT_ALLOCATOR = [
    ["pinned_bytes", "Free, but pinned by live blocks", "series-1"],
    ["returnable_bytes", "Free and returnable", "returnable"],
    ["padding_bytes", "Headers and padding", "padding"],
    ["huge_page_slack_bytes", "Unused parts of huge pages", "series-other"],
];

/** @type {Part[]} */
const OTHER_PARTS = [
    ["heap_bytes", "Heap", "series-0"],
    ["mapped_bytes", "Own mmaps", "series-2"],
    ["file_bytes", "Files and code", "series-3"],
    ["stack_bytes", "Stacks", "series-4"],
    ["cairn_bytes", "Cairn", "series-5"],
    ["shared_bytes", "Shared memory", "series-6"],
    ["inherited_bytes", "From before its fork or the attach", "inherited"],
    ["unseen_bytes", "Heap that was not seen", "unseen"],
    ["unexplained_bytes", "Unexplained", "series-other"],
];

/** @param {[title: string, colour: string, bytes: number][]} parts @param {number} total */
function partsLegend(parts, total) {
    return el(
        "ol",
        "legend",
        parts.map(([title, colour, bytes]) =>
            el(
                "li",
                {},
                swatch(`var(--${colour})`),
                el("span", "label", title),
                el("span", { class: "amount", "data-values": bytes }, showBytes(bytes)),
                el("span", "share", showPercent(bytes, total)),
            ),
        ),
    );
}

/** @param {string} name @param {Account} account */
function accountElements(name, account) {
    const parts = [
        ...OTHER_PARTS,
        ...(account.pinned_bytes === null ? WHOLE_ALLOCATOR : SPLIT_ALLOCATOR),
    ]
        .filter(([key]) => account[key] > 0)
        .sort(([a], [b]) => account[b] - account[a]);
    const untouched = account.heap_asked_bytes - account.heap_bytes;
    const segment = (/** @type {Part} */ [key, title, colour]) =>
        el("i", {
            title,
            style: { "flex-grow": `${account[key]}`, background: `var(--${colour})` },
        });
    const time = showDuration(account.seconds * 1e9);
    return [
        el("p", {}, el("b", {}, name), ` held ${showBytes(account.rss_bytes)} at ${time}`),
        el("div", "parts", parts.map(segment)),
        partsLegend(
            parts.map(([key, title, colour]) => [title, colour, account[key]]),
            account.rss_bytes,
        ),
        account.swap_bytes > 0 &&
            el("p", "faint", `${showBytes(account.swap_bytes)} more was in swap.`),
        untouched > account.rss_bytes / 4 &&
            el(
                "p",
                "faint",
                `${showBytes(untouched)} more of its heap was never touched, or was swapped out.`,
            ),
    ];
}

/** @param {App} app @param {"isResident" | "isPinned"} role @param {string} label */
function flameButton(app, role, label) {
    const metric = findByRole(app.analysis.run, role, "");
    const show = () =>
        app.set({ view: "flame", metric: metric?.name, pool: "", when: "", zoom: "", place: "" });
    return metric && button(label, show, { class: "action" });
}

/**
 * Of the largest process that is selected.
 * @param {App} app
 */
export function residentCards(app) {
    const { run, scope } = app.analysis;
    const [largest] = run.summary.processes
        .flatMap((process) =>
            process.resident && scope.filter.processes[process.image]
                ? [{ ...process, resident: process.resident }]
                : [],
        )
        .sort((a, b) => b.resident.rss_bytes - a.resident.rss_bytes);
    if (!largest) return undefined;
    const { label: name, resident, resident_at: moments } = largest;
    const now = largest.ending === "running" && moments.end;
    const later = now || moments.fall;
    return [
        card(
            "Resident memory",
            run.processes.length > 1 ? "The largest process, near its highest" : "Near its highest",
            accountElements(name, resident),
            flameButton(app, "isResident", "Whose it is"),
        ),
        later &&
            card(
                now ? "Resident memory now" : "Resident memory after the heap fell",
                "",
                accountElements(name, later),
                later.pinned_bytes > 0 && flameButton(app, "isPinned", "What pins free memory"),
            ),
    ];
}

/**
 * By point, from the bottom. A heap that is larger than the anonymous memory is not all resident.
 * @param {Timeline} timeline
 * @returns {[title: string, colour: string, bytes: number[]][]}
 */
function rssLayers({ rss, rssFiles, rssShared, heap }) {
    const anonymous = [...rss].map((bytes, point) => bytes - rssFiles[point] - rssShared[point]);
    const blocks = anonymous.map((bytes, point) => Math.min(bytes, heap[point]));
    return [
        ["Files and code", "series-3", [...rssFiles]],
        ["Shared memory", "series-6", [...rssShared]],
        ["Heap", "series-0", blocks],
        [
            "Allocator, own mmaps and stacks",
            "series-1",
            anonymous.map((bytes, point) => bytes - blocks[point]),
        ],
    ];
}

/** @param {App} app */
export function rssCard({ analysis: { run } }) {
    const { timeline } = run;
    // The first release did not keep the parts.
    if (!timeline || !timeline.rssFiles.some((bytes) => bytes > 0)) return undefined;
    const times = [...timeline.ns];
    const duration = times[times.length - 1];
    const highest = [...timeline.rss].reduce((a, b) => Math.max(a, b));
    const top = timeline.rss.indexOf(highest);
    const layers = rssLayers(timeline).reverse();
    const area = (/** @type {number} */ index) => {
        const corners = times.flatMap((ns, point) => {
            const bytes = layers.slice(index).reduce((sum, layer) => sum + layer[2][point], 0);
            return [point ? times[point - 1] : 0, ns].map(
                (x) =>
                    `${((100 * x) / duration).toFixed(2)}% ${(100 - (100 * bytes) / highest).toFixed(1)}%`,
            );
        });
        return el("i", {
            title: layers[index][0],
            style: {
                background: `var(--${layers[index][1]})`,
                "clip-path": `polygon(0 100%, ${corners.join(", ")}, 100% 100%)`,
            },
        });
    };
    return card(
        "RSS over time",
        run.processes.length > 1 ? "All processes, with shared pages counted once" : "Whole run",
        el("p", {}, `Highest: ${showBytes(highest)} at ${showDuration(times[top])}`),
        el(
            "div",
            { class: "areas", role: "img", "aria-label": "RSS over time, stacked by its parts" },
            layers.map((_, index) => area(index)),
        ),
        el("div", "ends faint", el("span", {}, "0 s"), el("span", {}, showDuration(duration))),
        partsLegend(
            layers.map(([title, colour, bytes]) => [title, colour, bytes[top]]),
            highest,
        ),
    );
}
