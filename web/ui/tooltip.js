// The one box that follows the pointer, or the keyboard's place in a canvas.
import { el, fill } from "./dom.js";

const GAP = 14;
const MARGIN = 8;

function findBox() {
    return (
        document.getElementById("tooltip") ??
        document.body.appendChild(el("div", { id: "tooltip", role: "status" }))
    );
}

/**
 * Beside a point of the window, on whichever side has room.
 * @param {number} x
 * @param {number} y
 * @param {Child[]} children
 */
export function showTooltip(x, y, ...children) {
    const box = fill(findBox(), children);
    box.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = box;
    const { clientWidth, clientHeight } = document.documentElement;
    const left = x + GAP + width + MARGIN <= clientWidth ? x + GAP : x - GAP - width;
    const top = y + GAP + height + MARGIN <= clientHeight ? y + GAP : y - GAP - height;
    box.style.translate = `${Math.round(Math.max(MARGIN, left))}px ${Math.round(Math.max(MARGIN, top))}px`;
}

export function hideTooltip() {
    findBox().hidden = true;
}
