// The tree of a flame graph, which grows as it is looked at. As in `cairn tree`, a place that calls
// itself directly appears once.

/** @typedef {{ sides: import("./costs.js").Costs[], by: Grouping, fromLeaf: boolean }} Shape */

export class Frame {
    /**
     * @param {Shape} shape
     * @param {Frame | undefined} parent
     * @param {number} place -1 for the root
     */
    constructor(shape, parent, place) {
        this.shape = shape;
        this.parent = parent;
        this.place = place;
        /** By side. */
        this.values = shape.sides.map(({ measure }) => (parent ? 0 : measure.total));
        /** @type {number[]} The parts of its cost: a side, a node and a value, and so on. */
        this.strands = [];
        /** @type {Frame[] | undefined} */
        this.grown = undefined;
    }

    /** What its width stands for. In a comparison it has both sides, so that what is gone shows. */
    get size() {
        return Math.abs(this.values[0]) + Math.abs(this.values[1] ?? 0);
    }

    /** The widest first. */
    get children() {
        return (this.grown ??= this.grow());
    }

    /** From the root's child down to this frame. */
    get path() {
        const frames = [];
        for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
            frames.push(frame);
        return frames.reverse();
    }

    /**
     * Follows places for as long as they are there.
     * @param {number[]} places
     */
    descend(places) {
        let frame = /** @type {Frame} */ (this);
        for (const place of places) {
            const child = frame.children.find((other) => other.place === place);
            if (!child) break;
            frame = child;
        }
        return frame;
    }

    /**
     * Whether it or a frame under it is one of some places.
     * @param {Uint8Array} wanted by place
     * @param {Uint8Array[]} leads by side, what Costs.leadsTo gives for them
     * @returns {boolean}
     */
    reaches(wanted, leads) {
        const { strands, grown } = this;
        if (grown)
            return (
                Boolean(wanted[this.place]) || grown.some((child) => child.reaches(wanted, leads))
            );
        return strands.some((side, i) => i % 3 === 0 && leads[side][strands[i + 1]]);
    }

    grow() {
        const { shape, strands } = this;
        const placesOf = shape.sides.map(({ run }) => run.placeOf[shape.by]);
        /** @type {Map<number, Frame>} */
        const children = new Map();
        /** @param {number} side @param {number} node @param {number} value */
        const reach = (side, node, value) => {
            if (!node || !value) return;
            const place = placesOf[side][shape.sides[side].tree.line[node]];
            let frame = place === this.place ? this : children.get(place);
            if (!frame) children.set(place, (frame = new Frame(shape, this, place)));
            if (frame !== this) frame.values[side] += value;
            frame.strands.push(side, node, value);
        };
        for (let side = 0; !this.parent && side < shape.sides.length; side++) {
            if (shape.fromLeaf)
                shape.sides[side].nodes.self.forEach((value, node) => reach(side, node, value));
            else strands.push(side, 0, 0);
        }
        for (let i = 0; i < strands.length; i += 3) {
            const side = strands[i];
            const node = strands[i + 1];
            const { tree, nodes } = shape.sides[side];
            const { parent, end } = tree;
            if (shape.fromLeaf) reach(side, parent[node], strands[i + 2]);
            else
                for (let child = node + 1; child < end[node]; child = end[child])
                    reach(side, child, nodes.total[child]);
        }
        this.strands = [];
        return [...children.values()].sort((a, b) => b.size - a.size || a.place - b.place);
    }
}

/**
 * A frame as it is drawn; `x` and `width` are shares of the graph's width. With `others`, it stands
 * for those children of the frame, which are too narrow.
 * @typedef {{ frame: Frame, x: number, width: number, others?: Frame[] }} Box
 */

/**
 * The boxes under one.
 * @param {Box} box
 * @param {number} least width
 * @param {boolean} isTop only there do the `others` of a box unfold
 */
function boxesUnder({ frame, x, width, others }, least, isTop) {
    if (others && !isTop) return [];
    const children = others ?? frame.children;
    const sum = children.reduce((sizes, child) => sizes + child.size, 0);
    const scale = width / Math.max(others ? 0 : frame.size, sum);
    const end = x + sum * scale;
    /** @type {Box[]} */
    const boxes = [];
    for (const child of children) {
        // Unfolded, the first few are shown however narrow, so that zooming always goes on.
        if (child.size * scale < least && !(others && boxes.length < 1 / (2 * least))) break;
        boxes.push({ frame: child, x, width: child.size * scale });
        x += child.size * scale;
    }
    if (boxes.length < children.length)
        boxes.push({ frame, x, width: end - x, others: children.slice(boxes.length) });
    return boxes;
}

/**
 * The rows of boxes from a frame that takes the whole width, as deep as they have been asked for.
 */
export class Layout {
    /**
     * @param {Frame} top
     * @param {number} skipped of its children; the rest then take the whole width
     * @param {number} least width of a box
     */
    constructor(top, skipped, least) {
        const others =
            skipped > 0 && skipped < top.children.length ? top.children.slice(skipped) : undefined;
        this.least = least;
        /** @type {Box[][]} */
        this.rows = top.size ? [[{ frame: top, x: 0, width: 1, others }]] : [];
        this.isComplete = !top.size;
    }

    /**
     * None past the deepest.
     * @param {number} depth
     * @returns {Box[] | undefined}
     */
    rowAt(depth) {
        const { rows, least } = this;
        while (depth >= rows.length && !this.isComplete) {
            const row = rows[rows.length - 1].flatMap((box) =>
                boxesUnder(box, least, rows.length === 1),
            );
            if (row.length) rows.push(row);
            else this.isComplete = true;
        }
        return rows[depth];
    }
}
