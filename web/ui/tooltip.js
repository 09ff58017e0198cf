// The one box that follows the pointer, or the keyboard's place in a canvas.
import { el, fill } from "./dom.js";

const GAP = 14;
const MARGIN = 8;
const LEAST_HEIGHT = 60;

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
    box.style.maxHeight = "";
    const { offsetWidth: width, offsetHeight: height } = box;
    const { clientWidth, clientHeight } = document.documentElement;
    const left = x + GAP + width + MARGIN <= clientWidth ? x + GAP : x - GAP - width;
    const top = y + GAP + height + MARGIN <= clientHeight ? y + GAP : y - GAP - height;
    box.style.translate = `${Math.round(Math.max(MARGIN, left))}px ${Math.round(Math.max(MARGIN, top))}px`;
}

/**
 * The same, but never above the point, where it would cover what it describes.
 * @param {Parameters<typeof showTooltip>} parts
 */
export function showTooltipBelow(...parts) {
    showTooltip(...parts);
    const { style } = findBox();
    const top = parts[1] + GAP;
    style.translate = `${parseInt(style.translate)}px ${Math.round(top)}px`;
    style.maxHeight = `${Math.max(LEAST_HEIGHT, innerHeight - top - MARGIN)}px`;
}

export function hideTooltip() {
    findBox().hidden = true;
}
