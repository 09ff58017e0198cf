// The flame graph. It may be thousands of rows deep, so a canvas the size of the window sticks in
// place and draws the rows that are in sight.
import { keptWhile } from "../data/analysis.js";
import { Frame, Layout } from "../data/frames.js";
import { showAmount } from "../ui/amounts.js";
import {
    changeColour,
    colouredModules,
    leadColour,
    matchColour,
    moduleColour,
    themeValue,
} from "../ui/colours.js";
import { button, el, fill, fitText, prepareCanvas, swatch } from "../ui/dom.js";
import { hideTooltip, showTooltip } from "../ui/tooltip.js";
import { FlameBoxes } from "./flame_boxes.js";

/** @typedef {import("../data/frames.js").Box} Box */
/** @typedef {{ box: Box, depth: number }} Spot */

const ROW = 20;
const LEAST_WIDTH = 1.5;
const LEAST_ROUNDED_WIDTH = 8;
const LEAST_LABELLED_WIDTH = 28;
const LEAST_WIDTH_WITH_AMOUNT = 120;
const MAX_CRUMBS = 3;
const SHORT_CRUMB = 12;
const TRUNK_SHARE = 0.9;
const LEAST_TRUNK = 6;
const TRUNK_HEIGHT = 40;

/**
 * How many rows under the top are nearly all one frame, but for the last such row. None if they are
 * few.
 * @param {Layout} layout
 */
function countTrunk(layout) {
    let end = 0;
    while (layout.rowAt(end)?.some(({ width, others }) => !others && width >= TRUNK_SHARE)) end++;
    layout.rowAt(end + LEAST_TRUNK);
    const count = Math.min(end, layout.rows.length - LEAST_TRUNK) - 2;
    return count >= LEAST_TRUNK ? count : 0;
}

export class FlameView {
    /** @param {App} app */
    constructor(app) {
        this.app = app;
        this.keptRoot = keptWhile();
        this.keptLayout = keptWhile();
        this.boxes = new FlameBoxes(app);
        /** @type {Layout | undefined} */
        this.layout = undefined;
        /** @type {Box[][]} */
        this.rows = [];
        /** @type {Spot | undefined} Under the pointer, or where the keyboard is. */
        this.spot = undefined;
        /** By row and one more, where it begins. Those of the trunk are thin. */
        this.tops = [0];
        /** How far the canvas is below the first row. */
        this.offset = 0;
        this.canvas = el("canvas", {
            tabindex: 0,
            role: "application",
            "aria-label": "Flame graph",
        });
        this.extent = el("div", "extent", this.canvas);
        this.crumbs = el("nav", { class: "crumbs", "aria-label": "Zoom" });
        this.unfold = el("p");
        this.key = el("p", "key");
        this.element = el(
            "div",
            "flame",
            el("div", "above", this.crumbs, this.unfold, this.key),
            this.extent,
        );
        this.listen();
    }

    listen() {
        const { canvas } = this;
        canvas.addEventListener("pointermove", (event) =>
            this.visit(this.spotAt(event), event.clientX, event.clientY),
        );
        canvas.addEventListener("pointerleave", () => this.visit(undefined, 0, 0));
        canvas.addEventListener("blur", () => this.visit(undefined, 0, 0));
        // After the first click of two, another frame is under the pointer.
        canvas.addEventListener(
            "click",
            (event) => event.detail < 2 && this.enter(this.spotAt(event)),
        );
        canvas.addEventListener("keydown", (event) => this.press(event));
        addEventListener("scroll", () => canvas.isConnected && this.draw(), { passive: true });
    }

    /** @param {number} y from the first row */
    depthAt(y) {
        return this.tops.findLastIndex((top) => top <= y);
    }

    /** @param {MouseEvent} event @returns {Spot | undefined} */
    spotAt({ offsetX, offsetY }) {
        const depth = this.depthAt(offsetY + this.offset);
        const share = offsetX / this.canvas.clientWidth;
        const box = this.rows[depth]?.find(({ x, width }) => share >= x && share < x + width);
        return box && { box, depth };
    }

    /** @param {Spot | undefined} spot @param {number} x @param {number} y in the window */
    visit(spot, x, y) {
        const hasMoved = spot?.box !== this.spot?.box;
        this.spot = spot;
        this.canvas.style.cursor = spot ? "pointer" : "";
        if (hasMoved) this.draw();
        if (spot) showTooltip(x, y, this.boxes.describe(spot.box, this.rows[0][0]));
        else hideTooltip();
    }

    /**
     * A zoom is the places of a path, and then as a negative number the children that are skipped.
     * @param {Frame} frame
     * @param {Frame[]} [others]
     */
    zoomTo(frame, others) {
        const skipped = others ? [others.length - frame.children.length] : [];
        const zoom = [...frame.path.map(({ place }) => place), ...skipped].join(".");
        this.app.set({ zoom, place: frame.parent && !others ? `${frame.place}` : "" });
    }

    /**
     * The top frame leads back out.
     * @param {Spot | undefined} spot
     */
    enter(spot) {
        if (!spot) return;
        const { frame, others } = spot.box;
        if (spot.depth) this.zoomTo(frame, others);
        else this.zoomTo(others ? frame : (frame.parent ?? frame));
    }

    /**
     * Whether the row below has its children.
     * @param {Box} box
     */
    opens(box) {
        return !box.others || box === this.rows[0][0];
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        if (!this.rows.length || event.altKey) return;
        const top = { box: this.rows[0][0], depth: 0 };
        const { box, depth } = this.spot ?? top;
        const beside = (/** @type {number} */ step) =>
            this.rows[depth][this.rows[depth].indexOf(box) + step];
        const owner = (/** @type {Box} */ other) =>
            other.others ? other.frame : other.frame.parent;
        /** @type {Record<string, () => [Box | undefined, number]>} */
        const moves = {
            ArrowLeft: () => [beside(-1), depth],
            ArrowRight: () => [beside(1), depth],
            ArrowUp: () => [
                this.rows[depth - 1]?.find(
                    (other) => this.opens(other) && other.frame === owner(box),
                ),
                depth - 1,
            ],
            ArrowDown: () => [
                this.rows[depth + 1]?.find(
                    (other) => this.opens(box) && owner(other) === box.frame,
                ),
                depth + 1,
            ],
        };
        if (event.key === "Enter" || event.key === "Backspace")
            this.enter(event.key === "Enter" ? this.spot : top);
        else if (Object.hasOwn(moves, event.key)) this.moveTo(...moves[event.key]());
        else return;
        event.preventDefault();
    }

    /** @param {Box | undefined} box @param {number} depth */
    moveTo(box, depth) {
        if (!box) return;
        const { left, top, width } = this.extent.getBoundingClientRect();
        const y = top + this.tops[depth];
        const inSight = Math.max(4 * ROW, Math.min(y, innerHeight - 3 * ROW));
        scrollBy(0, y - inSight);
        this.visit(
            { box, depth },
            left + box.x * width,
            this.extent.getBoundingClientRect().top + this.tops[depth + 1],
        );
    }

    /** Scrolls to the widest match of the first row that has any. */
    findMatch() {
        for (let depth = 0, row; (row = this.layout?.rowAt(depth)); depth++) {
            const [widest] = row
                .filter((box) => this.boxes.showsMatch(box))
                .sort((a, b) => b.width - a.width);
            if (!widest) continue;
            this.deepen();
            this.canvas.focus({ preventScroll: true });
            this.moveTo(widest, depth);
            return;
        }
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {number} depth
     * @param {number} fullWidth
     * @param {Record<string, string>} inks
     */
    drawBox(context, box, depth, fullWidth, inks) {
        const y = this.tops[depth] - this.offset;
        const height = this.tops[depth + 1] - this.tops[depth];
        const { analysis } = this.app;
        const snap = (/** @type {number} */ share) =>
            Math.round(share * fullWidth * devicePixelRatio) / devicePixelRatio;
        const x = snap(box.x);
        const room = snap(box.x + box.width) - x;
        const width =
            room > 3 ? room - 1 : this.boxes.hidesMatch(box) ? Math.max(room, LEAST_WIDTH) : room;
        const isVisited = box === this.spot?.box;
        context.fillStyle =
            isVisited && (height < ROW || width < LEAST_ROUNDED_WIDTH)
                ? inks.strong
                : this.boxes.colourOf(box);
        if (height < ROW || width < LEAST_ROUNDED_WIDTH) {
            context.fillRect(x, y, width, height > 2 ? height - 1 : height);
            return;
        }
        context.beginPath();
        context.roundRect(x, y, width, ROW - 1, 3);
        context.fill();
        if (
            isVisited ||
            (!box.others && box.frame.parent && box.frame.place === analysis.selected)
        ) {
            context.strokeStyle = isVisited ? inks.strong : inks.selected;
            context.lineWidth = 1.5;
            context.beginPath();
            context.roundRect(x + 0.75, y + 0.75, Math.max(0, width - 1.5), ROW - 2.5, 2.5);
            context.stroke();
        }
        if (width < LEAST_LABELLED_WIDTH) return;
        const names = this.boxes.namesOf(box);
        const amount =
            width > LEAST_WIDTH_WITH_AMOUNT
                ? showAmount(analysis.metric, this.boxes.valuesOf(box))
                : "";
        const amountRoom = context.measureText(amount).width + 12;
        const hasAmount =
            amount && context.measureText(names[1] ?? names[0]).width + amountRoom + 10 <= width;
        const isDimmed = (box.others || analysis.matches) && !this.boxes.showsMatch(box);
        context.fillStyle = isDimmed ? inks.faint : inks.strong;
        context.textAlign = "left";
        context.globalAlpha = names[0].includes("+0x") ? 0.62 : 1;
        context.fillText(
            fitText(context, names, width - 9 - (hasAmount ? amountRoom : 0)),
            x + 5,
            y + ROW / 2,
        );
        context.textAlign = "right";
        context.globalAlpha = 0.68;
        if (hasAmount) context.fillText(amount, x + width - 5, y + ROW / 2);
        context.globalAlpha = 1;
    }

    /** Lays out rows to a little below the window, so that there is always more to scroll to. */
    deepen() {
        const { tops } = this;
        const needed = Math.max(0, -this.extent.getBoundingClientRect().top) + 1.5 * innerHeight;
        const hasRow = (/** @type {number} */ depth) =>
            tops[depth] < needed ? this.layout?.rowAt(depth) : this.rows[depth];
        while (hasRow(tops.length - 1)) tops.push(tops[tops.length - 1] + ROW);
        this.extent.style.height = `${tops[tops.length - 1]}px`;
    }

    draw() {
        this.deepen();
        const height = Math.min(this.tops[this.rows.length], innerHeight);
        const { context, width } = prepareCanvas(this.canvas, height);
        this.offset = Math.round(
            this.canvas.getBoundingClientRect().top - this.extent.getBoundingClientRect().top,
        );
        context.font = `12px ${themeValue("sans")}`;
        const inks = {
            strong: themeValue("ink"),
            faint: themeValue("faint"),
            selected: themeValue("accent"),
        };
        for (
            let depth = Math.max(0, this.depthAt(this.offset));
            this.tops[depth] < this.offset + height;
            depth++
        )
            for (const box of this.rows[depth] ?? [])
                this.drawBox(context, box, depth, width, inks);
    }

    /** @param {Frame} root @param {Frame} top @param {number} trunk */
    showCrumbs(root, top, trunk) {
        const { analysis, state } = this.app;
        const { path } = top;
        const shown = path.slice(-MAX_CRUMBS);
        const hidden = path.slice(0, -MAX_CRUMBS);
        const crumb = (/** @type {Frame} */ frame, /** @type {string} */ label) =>
            button(label, () => this.zoomTo(frame), {
                title: label,
                class: label.length <= SHORT_CRUMB ? "short" : "",
            });
        fill(
            this.crumbs,
            path.length || this.rows[0]?.[0].others
                ? [
                      crumb(root, "All"),
                      hidden.length > 0 &&
                          crumb(hidden[hidden.length - 1], `${hidden.length} more`),
                      shown.map((frame) => crumb(frame, analysis.text(frame.place, "tail"))),
                      this.rows[0]?.[0].others &&
                          button("the others", () => this.zoomTo(top, this.rows[0][0].others)),
                  ]
                : el(
                      "span",
                      "faint",
                      this.rows.length ? "Click a frame to zoom in" : "Nothing in this selection.",
                  ),
        );
        const label = `${state.trunk ? "Fold" : "Unfold"} ${trunk} shared frames`;
        fill(
            this.unfold,
            trunk > 0 &&
                button(label, () => this.app.set({ trunk: state.trunk ? "" : "open" }, true), {
                    class: "link",
                    "data-key": "trunk",
                }),
        );
    }

    /**
     * The key gives its room to the crumbs.
     * @param {boolean} isZoomed
     */
    showKey(isZoomed) {
        const { page, analysis } = this.app;
        const modules = colouredModules(page).map((name, rank) => [moduleColour(rank), name]);
        const entries = analysis.comparing
            ? [
                  [changeColour(-0.7), "less"],
                  [changeColour(0), "same"],
                  [changeColour(0.7), "more; a width is base plus new"],
              ]
            : modules.length
              ? [...modules, [moduleColour(-1), "others"]]
              : [];
        const ofSearch = [
            [leadColour(), "lead to"],
            [matchColour(), "matches"],
        ];
        this.key.hidden = isZoomed && !analysis.comparing;
        fill(
            this.key,
            (analysis.matches ? ofSearch : entries).map(([colour, label]) =>
                el("span", {}, swatch(colour), label),
            ),
            analysis.matches &&
                button("Go to the first", () => this.findMatch(), {
                    class: "link",
                    "data-key": "first match",
                }),
        );
    }

    update() {
        const {
            analysis: { sides, by },
            state,
        } = this.app;
        const root = this.keptRoot(
            [sides, by, state.from],
            () => new Frame({ sides, by, fromLeaf: state.from === "leaf" }, undefined, -1),
        );
        const steps = state.zoom ? state.zoom.split(".").map(Number) : [];
        const top = root.descend(steps);
        const skipped = Math.max(0, -steps[top.path.length] || 0);
        const width = this.extent.clientWidth;
        const layout = this.keptLayout(
            [top, skipped, width],
            () => new Layout(top, skipped, LEAST_WIDTH / width),
        );
        const { rows } = layout;
        this.layout = layout;
        const hasZoomed = rows[0]?.[0].frame !== this.rows[0]?.[0].frame;
        if (rows !== this.rows) this.spot = undefined;
        this.rows = rows;
        const trunk = countTrunk(layout);
        const thin = state.trunk ? ROW : Math.max(1, Math.min(4, Math.floor(TRUNK_HEIGHT / trunk)));
        this.tops = [0];
        for (let depth = 0; trunk && depth <= trunk; depth++) this.tops.push(ROW + depth * thin);
        this.showCrumbs(root, top, trunk);
        this.showKey(top !== root);
        if (hasZoomed && this.element.getBoundingClientRect().top < 0)
            this.element.closest(".workspace")?.scrollIntoView();
        this.draw();
    }
}
