// The costs of instructions. Nothing is folded here: an instruction's own cost is what was measured
// at it. A stack counts once, however often it recurses.
import { remembered } from "./costs.js";

/** A path's flags: its stack has not met this instruction, this call or this listing before. */
const [FIRST_AT_ROW, FIRST_AT_STEP, FIRST_IN_LISTING] = [1, 2, 4];

const listingsOfRows = remembered((/** @type {Code} */ { listings, rows }) => {
    const listingOf = new Int32Array(rows.address.length);
    listings.forEach(({ firstRow, rowCount }, i) =>
        listingOf.fill(i, firstRow, firstRow + rowCount),
    );
    return listingOf;
});

/** @param {number} count @returns {Sums} */
function newSums(count) {
    return { self: new Float64Array(count), total: new Float64Array(count) };
}

/**
 * @param {Code} code
 * @param {Numbers} values by row of the run
 * @returns {CodeCosts}
 */
export function sumCode(code, values) {
    const { paths, steps, pathOfRow } = code;
    const through = new Float64Array(paths.parent.length);
    for (let row = 0; row < values.length; row++) through[pathOfRow[row]] += values[row];
    const listingOf = listingsOfRows(code);
    const [rows, listings] = [newSums(listingOf.length), newSums(code.listings.length)];
    /** @type {CodeCosts["callees"]} */
    const callees = new Map();
    for (let path = through.length - 1; path > 0; path--) {
        const value = through[path];
        if (!value) continue;
        through[paths.parent[path]] += value;
        const [step, flags] = [paths.step[path], paths.flags[path]];
        const [row, callee] = [steps.row[step], steps.callee[step]];
        if (flags & FIRST_AT_ROW) rows.total[row] += value;
        if (flags & FIRST_IN_LISTING) listings.total[listingOf[row]] += value;
        if (!callee) {
            rows.self[row] += value;
            listings.self[listingOf[row]] += value;
        } else if (flags & FIRST_AT_STEP) {
            const name = `${steps.isNamed[step] ? "" : "code in "}${code.texts[callee]}`;
            const known = callees.get(row) ?? new Map();
            callees.set(row, known.set(name, (known.get(name) ?? 0) + value));
        }
    }
    return { rows, listings, callees };
}

/** By listing, the functions that have a cost in it, inlined ones too. */
export const functionsOfListings = remembered((/** @type {Run} */ { code, placeOf }) =>
    (code?.listings ?? []).map(({ lines }) => new Set(lines.map((line) => placeOf.function[line]))),
);
