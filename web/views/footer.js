// Under every view: the command that prints the same figures.
import { el, fill } from "../ui/dom.js";
import { commandOf } from "../ui/words.js";

/** @param {App} app @returns {View} */
export function footerView(app) {
    const element = el("footer");
    const update = () => {
        fill(
            element,
            el("p", {}, "In a terminal: ", el("code", { id: "command" }, commandOf(app))),
            el("p", {}, `Cairn ${app.page.version}`),
        );
    };
    return { element, update };
}
