// Numbers as people read them, and as src/view/common/figures.c prints them.

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} value */
export function showCount(value) {
    return grouped.format(value);
}

/**
 * "1 thread", "2,000 threads".
 * @param {number} count
 * @param {string} noun
 * @param {string} plural
 */
export function counted(count, noun, plural = `${noun}s`) {
    return `${showCount(count)} ${count === 1 ? noun : plural}`;
}

/** @param {number} value @param {number} more decimals than usual */
export function formatBytes(value, more) {
    const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let unit = 0;
    for (; value >= 1023.5 && unit + 1 < units.length; unit++) value /= 1024;
    const decimals = value >= 99.95 || (!unit && Number.isInteger(value)) ? 0 : value < 0.1 ? 3 : 1;
    return `${value.toFixed(decimals + (unit && more))} ${units[unit]}`;
}

/** @param {number} value */
export function showBytes(value) {
    return formatBytes(value, 0);
}

/**
 * With enough digits to show how wide it is.
 * @param {number} low @param {number} high @param {Unit} unit
 */
export function showRange(low, high, unit) {
    const more = high - low < high / 100 ? 2 : high - low < high / 4 ? 1 : 0;
    return [low, high]
        .map((value) => (unit === "bytes" ? formatBytes(value, more) : showValue(value, unit)))
        .join(" – ");
}

/**
 * A time on an axis, with the digits that tell it from one a step away.
 * @param {number} ns @param {number} step
 */
export function showTick(ns, step) {
    const scale = Math.max(0, Math.min(3, Math.floor(Math.log10(ns) / 3)));
    const decimals = Math.max(0, 3 * scale - Math.floor(Math.log10(step)));
    const text = `${(ns / 1000 ** scale).toFixed(decimals)} ${["ns", "µs", "ms", "s"][scale]}`;
    return ns ? withoutZeros(text) : "0 s";
}

/** @param {number} ns */
export function showDuration(ns) {
    const units = ["ns", "µs", "ms", "s"];
    let unit = 0;
    for (; ns >= 999.5 && unit + 1 < units.length; unit++) ns /= 1000;
    return ns
        ? `${ns.toFixed(!unit || ns >= 99.95 ? 0 : ns >= 9.995 ? 1 : 2)} ${units[unit]}`
        : "0 s";
}

/**
 * For the round figures of an axis.
 * @param {string} text
 */
export function withoutZeros(text) {
    return text.replace(/(\.\d*[1-9])0+\b|\.0+\b/, "$1");
}

/**
 * Only nothing is 0% and only everything is 100%.
 * @param {number} part
 * @param {number} total
 */
export function showPercent(part, total) {
    if (!part || part === total) return part ? "100%" : "0%";
    if (!total) return "–";
    const percent = (100 * part) / total;
    if (percent < 0 || percent > 100) return `${percent.toFixed(1).replace("-", "−")}%`;
    return percent < 0.05 ? "<0.1%" : `${Math.min(percent, 99.9).toFixed(1)}%`;
}

/** @param {number} value @param {Unit} unit @returns {string} */
export function showValue(value, unit) {
    if (value < 0) return `−${showValue(-value, unit)}`;
    if (unit === "bytes") return showBytes(value);
    if (unit === "byte-milliseconds") return `${showBytes(value / 1000)}·s`;
    if (unit === "microseconds") return showDuration(value * 1000);
    return Number.isSafeInteger(Math.round(value)) ? showCount(value) : `≈${value.toPrecision(12)}`;
}

/** @param {number} value @param {Unit} unit */
export function showExact(value, unit) {
    return `${showValue(value, "count")}${unit === "count" ? "" : ` ${unit}`}`;
}

/** @param {number} value @param {Unit} unit */
export function showChange(value, unit) {
    return `${value > 0 ? "+" : ""}${showValue(value, unit)}`;
}

/**
 * +12.5%, ×3.1, new or gone.
 * @param {number[]} values the base's, then the new one
 */
export function showGrowth([old, now]) {
    if (old === now) return "same";
    if (!old || !now) return old ? "gone" : "new";
    if (now >= 2 * old) return `×${(now / old).toFixed(now >= 100 * old ? 0 : 1)}`;
    return `${now > old ? "+" : "−"}${showPercent(Math.abs(now - old), old)}`;
}

/**
 * An amount a second. Time a second is a number of CPUs or threads.
 * @param {number} value
 * @param {Unit} unit
 */
export function showRate(value, unit) {
    if (unit === "microseconds") return `${showCount(value / 1e4)}%`;
    if (unit !== "count") return `${showValue(Math.round(value), unit)}/s`;
    return `${value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 })}/s`;
}
