// The keys that work anywhere. views/help.js lists them.
import { chooseMetric, headlineMetrics, toggleTheme } from "./views/header.js";
import { showHelp } from "./views/help.js";
import { chooseTime, clearTime } from "./views/timeline.js";
import { chooseView, tabsOf, toggleMine } from "./views/toolbar.js";

/** @param {App} app @param {number} step */
function stepMetric(app, step) {
    const metrics = headlineMetrics(app);
    chooseMetric(
        app,
        metrics[(metrics.indexOf(app.analysis.metric) + step + metrics.length) % metrics.length],
    );
}

/** @param {App} app */
function clearOne(app) {
    const key = /** @type {const} */ (["search", "place", "zoom", "when", "axis"]).find(
        (name) => app.state[name],
    );
    if (key === "when") clearTime(app);
    else if (key) app.set({ [key]: "" });
}

/** @param {App} app @param {KeyboardEvent} event */
export function handleKey(app, event) {
    const { target, key } = event;
    const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    const isShortcut = (event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph");
    if (isShortcut || event.metaKey || event.defaultPrevented || document.querySelector("dialog"))
        return;
    if (isTyping && (key === "Escape" || key === "Enter")) target.blur();
    /** @type {Record<string, () => unknown>} */
    const actions = {
        Escape: () => clearOne(app),
        "/": () => document.getElementById("search")?.focus(),
        "?": showHelp,
        "[": () => stepMetric(app, -1),
        "]": () => stepMetric(app, 1),
        i: () =>
            app.set({ view: "flame", from: app.state.from === "leaf" ? "root" : "leaf", zoom: "" }),
        m: () => toggleMine(app),
        p: () => app.analysis.run.timeline && !app.analysis.comparing && chooseTime(app, "peak"),
        t: () => toggleTheme(app),
        ...Object.fromEntries(tabsOf(app).map(([view], i) => [i + 1, () => chooseView(app, view)])),
    };
    if (!Object.hasOwn(actions, key) || (isTyping && key !== "Escape")) return;
    event.preventDefault();
    actions[key]();
}
