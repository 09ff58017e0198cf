// Whatever makes the whole run's figures less than exact. The overview shows it, and the other
// views on request.
import { button, el, fill } from "../ui/dom.js";
import { counted } from "../ui/figures.js";

const SHOWN_UNASKED = 3;

/** @param {App} app */
function notesOf({ page, analysis: { run, metric, comparing, sides } }) {
    const pruned = sides.flatMap((side) => side.run.pruned ?? []);
    const further = sides.flatMap((side, i) =>
        side.metric.furtherNotes.map((text) => `In the ${i ? "new" : "old"} profile: ${text}`),
    );
    const own = comparing
        ? [...page.comparisonNotes, ...further]
        : [...metric.notes, ...run.summary.warnings];
    return [...new Set([...own, ...pruned])];
}

/** @param {App} app */
function countShown({ state }) {
    return state.notes ? Infinity : state.view === "overview" ? SHOWN_UNASKED : 0;
}

/**
 * There is one while some notes are hidden, or all were asked for.
 * @param {App} app
 */
export function notesButton(app) {
    const { length } = notesOf(app);
    const isOpen = Boolean(app.state.notes);
    const attributes = { class: "toggle warning", "aria-expanded": isOpen, "data-key": "notes" };
    return (
        length > (isOpen ? 0 : countShown(app)) &&
        button(
            counted(length, "note"),
            () => app.set({ notes: isOpen ? "" : "all" }, true),
            attributes,
        )
    );
}

/** @param {App} app @returns {View} */
export function notesView(app) {
    const element = el("ul", { class: "notes", "aria-label": "Notes" });
    const update = () => {
        const notes = notesOf(app).slice(0, countShown(app));
        element.hidden = !notes.length;
        const { span, filter } = app.analysis.scope;
        const isPart = span.kind !== "run" || filter.any;
        fill(
            element,
            isPart && el("li", {}, el("b", {}, "About the whole run")),
            notes.map((text) => el("li", {}, text)),
        );
    };
    return { element, update };
}
