// Colours for the canvases. The style sheet has the rest, and those of the series.
import { remembered } from "../data/costs.js";

/** @param {string} name of a custom property */
export function themeValue(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {number} hue @param {number} chroma @param {number} lift towards the page's background */
function tint(hue, chroma, lift) {
    const isDark = document.documentElement.dataset.theme === "dark";
    return `oklch(${isDark ? 0.53 - 1.5 * lift : 0.83 + lift} ${chroma} ${isDark && hue < 90 ? hue - 14 : hue})`;
}

// Modules differ along blue and orange, or in lightness, which every kind of colour vision sees.
const MODULE_TINTS = [
    [64, 0.1, 0.025],
    [245, 0.07, 0.01],
    [165, 0.075, 0.07],
    [335, 0.095, -0.06],
];
const OTHER_MODULE = [80, 0.012, 0.065];
const SYSTEM_MODULE = /^(libc(-|$)|ld-|libpthread|\[|$)/;

/**
 * Without its folder and its version.
 * @param {string} path
 */
function fileName(path) {
    return path.slice(path.lastIndexOf("/") + 1).replace(/\.so\b.*/, "");
}

/** The file names of the modules that have a colour: those that most stacks pass through. */
export const colouredModules = remembered((/** @type {Page} */ page) => {
    const { tree, placeOf } = page.runs[page.runs.length - 1];
    const counts = new Float64Array(page.places.module.name.length);
    for (let node = 1; node < tree.line.length; node++) counts[placeOf.module[tree.line[node]]]++;
    const names = [...counts.keys()]
        .sort((a, b) => counts[b] - counts[a])
        .filter((place) => counts[place])
        .map((place) => fileName(page.texts[page.places.module.module[place]]))
        .filter((name) => !SYSTEM_MODULE.test(name));
    return [...new Set(names)].slice(0, MODULE_TINTS.length);
});

/** @param {number} rank in colouredModules, or -1 @param {number} variation from -1 to 1 */
export function moduleColour(rank, variation = 0) {
    const [hue, chroma, lift] = MODULE_TINTS[rank] ?? OTHER_MODULE;
    return tint(hue + 17 * variation, chroma, lift + 0.022 * variation);
}

/**
 * A name has the same shade everywhere. Code of no module is the program's, unless it is a label.
 * @param {Page} page
 * @param {Places} places
 * @param {number} place
 */
export function placeColour(page, places, place) {
    const name = page.texts[places.name[place]];
    let hash = 0;
    for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
    const modules = colouredModules(page);
    const rank =
        modules.length || name.startsWith("[")
            ? modules.indexOf(fileName(page.texts[places.module[place]]))
            : 0;
    return moduleColour(rank, Math.round(hash / 2 ** 29) / 4);
}

/**
 * Orange grew and blue shrank.
 * @param {number} change from -1, which is gone, to 1, which is new
 */
export function changeColour(change) {
    const strength = Math.sqrt(Math.abs(change));
    return tint(change > 0 ? 58 : 245, 0.15 * strength, 0.09 - 0.19 * strength);
}

export function matchColour() {
    return tint(305, 0.17, -0.07);
}

/** For a frame with a match further down. */
export function leadColour() {
    return tint(305, 0.045, 0.08);
}

export function dimmedColour() {
    return tint(80, 0.008, 0.1);
}
