// Which rows count, as in src/query/select/selection.c.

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
        // The first line and the last stand for no function: an empty stack, and pruned callers.
        for (let line = 1; line < lines.length - 1; line++)
            lines[line] = +matches(page.texts[page.places.line.name[run.placeOf.line[line]]]);
    }
    const { parent, line } = run.tree;
    const nodes = new Uint8Array(parent.length);
    for (let node = 1; node < nodes.length; node++)
        nodes[node] = nodes[parent[node]] | lines[line[node]];
    return nodes;
}

/** @param {Task} task @param {string} wanted */
function isWanted(task, wanted) {
    return !wanted || wanted === task.name || wanted === String(task.id);
}

/** @param {Page} page @param {Run} run @param {State} state @returns {Filter} */
export function applyFilters(page, run, { process, thread, focus, ignore }) {
    const processes = run.processes.map((task) => isWanted(task, process));
    const threads = run.threads.map((task) => processes[task.process] && isWanted(task, thread));
    const kept = focus ? nodesThrough(page, run, focus) : null;
    const dropped = ignore ? nodesThrough(page, run, ignore) : null;
    const nodes = (kept ?? dropped)?.map((_, node) => (dropped?.[node] ? 0 : (kept?.[node] ?? 1)));
    const rows = new Uint8Array(run.rows.node.length);
    for (let row = 0; row < rows.length; row++)
        if (threads[run.rows.thread[row]]) rows[row] = nodes ? nodes[run.rows.node[row]] : 1;
    const any = Boolean(process || thread || focus || ignore);
    return { processes, threads, rows, nodes, byProcess: Boolean(process), any };
}
