// Unpacks the data that src/view/html put in the page.

/** @param {Uint8Array} bytes @param {number} at @param {number} count */
function unpackNumbers(bytes, at, count) {
    const numbers = new Float64Array(count);
    for (let i = 0; i < count; i++) {
        const first = bytes[at++];
        let size = (first & 0x7f) >> 1;
        for (let byte = first, scale = 64; byte & 0x80; scale *= 128) {
            byte = bytes[at++];
            size += (byte & 0x7f) * scale;
        }
        numbers[i] = first & 1 ? -size - 1 : size;
    }
    return numbers;
}

/** @param {PackedCells} cells @returns {Cells} */
export function unpackCells({ counts, steps }) {
    const starts = new Int32Array(counts.length + 1);
    const keys = new Int32Array(steps.length);
    for (let row = 0; row < counts.length; row++) {
        starts[row + 1] = starts[row] + counts[row];
        for (let i = starts[row], key = 0; i < starts[row + 1]; i++) keys[i] = key += steps[i];
    }
    return { starts, keys };
}

/** @param {PackedRun["tree"]} tree @returns {Tree} */
function unpackTree({ rises, ranks, newLines }) {
    const count = rises.length + 1;
    const parent = new Int32Array(count);
    const end = new Int32Array(count).fill(count);
    const line = new Int32Array(count).fill(-1);
    /** @type {Map<number, number[]>} */
    const calleesOf = new Map();
    for (let node = 1, taken = 0; node < count; node++) {
        let above = node - 1;
        for (let rise = rises[node - 1]; rise; rise--, above = parent[above]) end[above] = node;
        parent[node] = above;
        let callees = calleesOf.get(line[above]);
        if (!callees) calleesOf.set(line[above], (callees = []));
        line[node] = callees[(ranks[node - 1] || callees.push(newLines[taken++])) - 1];
    }
    return { parent, end, line };
}

/** @param {PackedRun} packed @returns {Run} */
function unpackRun(packed) {
    const tree = unpackTree(packed.tree);
    const { steps, folded } = packed.rows;
    const thread = new Int32Array(packed.rows.thread);
    const process = thread.map((index) => packed.threads[index].process);
    const node = new Int32Array(steps.length);
    const site = new Int32Array(steps.length);
    for (let row = 0, at = 0; row < steps.length; row++) {
        node[row] = site[row] = at += steps[row];
        for (let step = 0; step < folded[row]; step++) site[row] = tree.parent[site[row]];
    }
    const rows = { node, site, thread, process };
    return { ...packed, tree, rows, changes: unpackCells(packed.changes) };
}

/** @param {string} base64 @returns {Promise<Page>} */
export async function unpackPage(base64) {
    const binary = atob(base64);
    const packed = new Uint8Array(binary.length);
    for (let i = 0; i < binary.length; i++) packed[i] = binary.charCodeAt(i);
    const stream = new Response(packed).body?.pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const textEnd = bytes.indexOf(0);
    /** @type {Page<PackedRun>} */
    const page = JSON.parse(new TextDecoder().decode(bytes.subarray(0, textEnd)), (_, value) =>
        typeof value?.packedAt === "number" && typeof value.count === "number"
            ? unpackNumbers(bytes, textEnd + 1 + value.packedAt, value.count)
            : value,
    );
    return { ...page, runs: page.runs.map(unpackRun) };
}
