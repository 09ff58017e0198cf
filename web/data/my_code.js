// The tree of the user's own code, as with --mine: see struct my_code in src/query/select/query.h.

/**
 * By line, whether it is the user's.
 * @param {Run} run
 */
export function markMyLines({ myLines, placeOf }) {
    const marks = new Uint8Array(placeOf.line.length);
    for (const line of myLines) marks[line] = 1;
    return marks;
}

/**
 * Keeps the user's nodes, and charges each row to the innermost of them. A row that has none keeps
 * its site, which hangs from the root.
 * @param {Run} run
 * @param {Int32Array} sites by row
 * @returns {Charging}
 */
export function chargeMyCode(run, sites) {
    const whole = run.tree;
    const isMine = markMyLines(run);
    const isSite = new Uint8Array(whole.line.length);
    for (const site of sites) isSite[site] = 1;
    const parents = [0];
    const lines = [-1];
    /** By node of the whole tree, the innermost of the user's, and the one that takes its cost. */
    const own = new Int32Array(whole.line.length);
    const charged = new Int32Array(whole.line.length);
    for (let node = 1; node < own.length; node++) {
        const line = whole.line[node];
        charged[node] = own[node] = own[whole.parent[node]];
        if (!isMine[line] && (own[node] || !isSite[node])) continue;
        parents.push(own[node]);
        charged[node] = lines.push(line) - 1;
        if (isMine[line]) own[node] = charged[node];
    }
    const end = Int32Array.from(lines, (_, node) => node + 1);
    for (let node = end.length - 1; node > 0; node--)
        end[parents[node]] = Math.max(end[parents[node]], end[node]);
    return {
        tree: { parent: Int32Array.from(parents), end, line: Int32Array.from(lines) },
        sites: sites.map((site) => charged[site]),
    };
}
