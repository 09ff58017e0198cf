// Which rows count, as in src/query/select/selection.c.

const IMAGES_PREFIX = "image:";

/**
 * A pattern also matches the name that it spells, and one that is no regular expression matches
 * the names that contain it.
 * @param {string} pattern @param {string} flags @returns {(name: string) => boolean}
 */
export function matcher(pattern, flags) {
    try {
        const expression = new RegExp(pattern, flags);
        return (name) => name === pattern || expression.test(name);
    } catch {
        return (name) => name.includes(pattern);
    }
}

/**
 * A search ignores case, and also finds its text as it is spelled, as in "operator[]".
 * @param {string} text @returns {(name: string) => boolean}
 */
export function searcher(text) {
    const matches = matcher(text, "i");
    const spelled = text.toLowerCase();
    return (name) => name.toLowerCase().includes(spelled) || matches(name);
}

/**
 * For a text like "FILE:LINE", whether a place by line is there.
 * @param {Page} page @param {string} text @returns {(place: number) => boolean}
 */
export function lineMatcher({ texts, places: { line: places } }, text) {
    const [, file, line] = /^(.+):(\d+)$/.exec(text) ?? [];
    return (place) =>
        places.line[place] === Number(line) && `/${texts[places.file[place]]}`.endsWith(`/${file}`);
}

/**
 * A filter on stacks has a pattern on each line, and they all apply.
 * @param {string} filter
 */
export function patternsOf(filter) {
    return filter ? filter.split("\n") : [];
}

/** @param {string} filter @param {string} pattern */
export function withPattern(filter, pattern) {
    return [...new Set([...patternsOf(filter), pattern])].join("\n");
}

/**
 * Matches just this name, in the page and on the command line.
 * @param {string} name
 */
export function exactPattern(name) {
    return `^${name.replace(/[\\^$.*+?()[{|]/g, "\\$&")}$`;
}

/**
 * By node, whether its stack has a match.
 * @param {Page} page
 * @param {Run} run
 * @param {string} pattern
 */
function nodesThrough(page, run, pattern) {
    const lines = new Uint8Array(run.placeOf.line.length);
    const known = run.patterns.find(({ text }) => text === pattern);
    if (known) {
        for (const line of known.lines) lines[line] = 1;
    } else {
        const matches = matcher(pattern, "");
        const isAtLine = lineMatcher(page, pattern);
        // The first line and the last stand for no function: an empty stack, and pruned callers.
        for (let line = 1; line < lines.length - 1; line++) {
            const place = run.placeOf.line[line];
            lines[line] = +(matches(page.texts[page.places.line.name[place]]) || isAtLine(place));
        }
    }
    const { parent, line } = run.tree;
    const nodes = new Uint8Array(parent.length);
    for (let node = 1; node < nodes.length; node++)
        nodes[node] = nodes[parent[node]] | lines[line[node]];
    return nodes;
}

/** @param {Task} task @param {string} wanted */
function isWanted(task, wanted) {
    return !wanted || wanted === task.name || wanted === task.label || wanted === String(task.id);
}

/**
 * By image, whether a value of --process selects it.
 * @param {Run} run @param {string} wanted
 */
function selectProcesses({ processes }, wanted) {
    if (!wanted.startsWith(IMAGES_PREFIX)) return processes.map((task) => isWanted(task, wanted));
    const ranges = wanted
        .slice(IMAGES_PREFIX.length)
        .split(",")
        .map((range) => range.split("-").map(Number));
    return processes.map((_, i) => ranges.some(([first, last = first]) => first <= i && i <= last));
}

/**
 * The value of --process that selects just these images, each at its own peak.
 * @param {Run} run @param {number[]} images in order
 */
export function nameImages({ processes }, images) {
    const { id } = processes[images[0]];
    if (images.length === 1 && id && processes.filter((task) => task.id === id).length === 1)
        return `${id}`;
    const ranges = images.flatMap((image, i) => {
        if (images[i - 1] !== image - 1) return `,${image}`;
        return images[i + 1] === image + 1 ? [] : `-${image}`;
    });
    return IMAGES_PREFIX + ranges.join("").slice(1);
}

/**
 * By node, whether its stack passes; none without a filter on stacks.
 * @param {Page} page @param {Run} run @param {State} state
 */
function filterNodes(page, run, { focus, ignore }) {
    if (!focus && !ignore) return undefined;
    const nodes = new Uint8Array(run.tree.parent.length).fill(1);
    for (const [keeps, filter] of [ignore, focus].entries())
        for (const pattern of patternsOf(filter))
            nodesThrough(page, run, pattern).forEach(
                (has, node) => has === keeps || (nodes[node] = 0),
            );
    return nodes;
}

/** @param {Page} page @param {Run} run @param {State} state @returns {Filter} */
export function applyFilters(page, run, state) {
    const { process, thread } = state;
    const processes = selectProcesses(run, process);
    const threads = run.threads.map((task) => processes[task.process] && isWanted(task, thread));
    const nodes = filterNodes(page, run, state);
    const rows = new Uint8Array(run.rows.node.length);
    for (let row = 0; row < rows.length; row++)
        if (threads[run.rows.thread[row]]) rows[row] = nodes ? nodes[run.rows.node[row]] : 1;
    return {
        ...{ processes, threads, rows, nodes, any: Boolean(process || thread || nodes) },
        ...{ byProcess: Boolean(process), listsImages: process.startsWith(IMAGES_PREFIX) },
        ...{ withinProcess: Boolean(thread || nodes), ignores: Boolean(state.ignore) },
    };
}
