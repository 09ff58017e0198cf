// The dialog that lists the keys and gestures.
import { button, el } from "../ui/dom.js";

const TOPICS = {
    Anywhere: [
        ["1 2 3 4 5", "Overview, flame graph, table, source, holders"],
        ["[ ]", "The metric before or after"],
        ["/", "Search for a name, a pattern or FILE:LINE"],
        ["p", "Go to the peak"],
        ["i", "Flame graph from the root or from the leaf"],
        ["m", "My code only, or all code"],
        ["t", "Light or dark"],
        ["Esc", "Clear the search, the selection, the zoom, then the time"],
    ],
    Timeline: [
        ["Click ← →", "Choose an instant"],
        ["Drag Shift+← Shift+→", "Choose a range"],
        ["PgUp PgDn Home End", "Move further"],
        ["+ - Ctrl+Wheel", "Zoom the axis in or out"],
    ],
    "Flame graph": [
        ["Click Enter", "Zoom in on a frame"],
        ["↑ ↓ ← →", "Move between frames"],
        ["Backspace", "Zoom out a step"],
    ],
    Table: [["↑ ↓", "Move between rows"]],
    Holders: [["← → Enter", "Close or open a holder"]],
};

export function showHelp() {
    if (document.querySelector("dialog")) return;
    const dialog = el(
        "dialog",
        { "aria-label": "Help", close: () => dialog.remove() },
        Object.entries(TOPICS).map(([topic, entries]) => [
            el("h2", {}, topic),
            el(
                "dl",
                {},
                entries.map(([keys, text]) => [
                    el(
                        "dt",
                        {},
                        keys.split(" ").map((key) => el("kbd", {}, key)),
                    ),
                    el("dd", {}, text),
                ]),
            ),
        ]),
        el("p", "faint", "The address holds the view: share it, or step back with the browser."),
        button("Close", () => dialog.close(), { class: "action" }),
    );
    document.body.append(dialog);
    dialog.showModal();
}
