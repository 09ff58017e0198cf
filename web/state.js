// The view, which is kept in the URL's fragment. Any text may come from there.

/** @param {Page} page @returns {State} */
function firstState(page) {
    return {
        ...{ view: "overview", metric: "", pool: "", by: "function", wrappers: "", side: "" },
        ...{ process: "", thread: "", focus: "", ignore: "", when: "", before: "", axis: "" },
        ...{ from: "root", zoom: "", search: "", place: "", trail: "", sort: "self", trend: "" },
        ...{ moment: "", rank: "", chart: "", trunk: "", notes: "", theme: "" },
        ...{ code: "", listing: "", mine: "" },
        ...page.firstView,
    };
}

/** @param {Page} page */
export function readState(page) {
    const state = firstState(page);
    for (const [key, value] of new URLSearchParams(location.hash.slice(1)))
        if (Object.hasOwn(state, key)) state[/** @type {keyof State} */ (key)] = value;
    return state;
}

/**
 * Only what differs from the first view is written.
 * @param {Page} page
 * @param {State} state
 * @param {boolean} replace
 */
export function writeState(page, state, replace) {
    const first = new Map(Object.entries(firstState(page)));
    const fragment = new URLSearchParams(
        Object.entries(state).filter(([key, value]) => value !== first.get(key)),
    );
    if (`${fragment}` === location.hash.slice(1)) return;
    try {
        history[replace ? "replaceState" : "pushState"](null, "", `#${fragment}`);
    } catch {
        // A sandboxed preview has no history, and browsers limit how often it may change.
    }
}
