// How far sampled figures may be from the truth, as in src/query/aggregate/estimate.c and diff.c.

const Z_95 = 1.96;
const NOISE_DEVIATIONS = 3;

/**
 * As C's llrint does.
 * @param {number} value
 */
function roundToEven(value) {
    return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}

/**
 * By row; none unless the metric is an estimate whose spread is known.
 * @param {Run} run
 * @param {Metric} metric
 * @param {Numbers} values
 */
export function variancesOf(run, { spread }, values) {
    if (!spread) return undefined;
    const variance = run.columns[spread.variance].values;
    const whole = run.columns[spread.whole].values;
    const partOf = (/** @type {number} */ value, /** @type {number} */ row) =>
        value > whole[row] ? value : roundToEven(variance[row] * (value && value / whole[row]));
    return values.map((value, row) => spread.scale * partOf(value, row));
}

/**
 * It holds the exact figure 19 times in 20.
 * @param {Metric} metric
 * @param {number} value
 * @param {number} variance
 */
export function intervalOf(metric, value, variance) {
    const sample = value ? variance / value : (metric.spread?.leastSample ?? 0);
    const shift = (Z_95 * Z_95 * sample) / 2;
    const reach = Math.sqrt(Z_95 * Z_95 * variance + shift * shift);
    return {
        low: Math.max(0, Math.round(value + shift - reach)),
        high: Math.round(value + shift + reach),
    };
}

/**
 * Whether chance alone can explain a change. Where the sides are sampled differently, either may be
 * the better guess of a place's samples.
 * @param {number[]} values the old and the new
 * @param {number[]} sampleSizes what one sample adds on each side
 */
export function isNoise([old, now], [oldSize, newSize]) {
    const variance = Math.max(oldSize * old + newSize * now, newSize * old + oldSize * now);
    const noise = Math.floor(NOISE_DEVIATIONS * Math.sqrt(variance));
    return noise > 0 && Math.abs(now - old) <= noise;
}
