// Puts the views together, and keeps them in step with the state.
import { Analysis } from "./data/analysis.js";
import { unpackPage } from "./data/payload.js";
import { handleKey } from "./keys.js";
import { readState, writeState } from "./state.js";
import { el, fill, noteFocus } from "./ui/dom.js";
import { hideTooltip } from "./ui/tooltip.js";
import { detailsView } from "./views/details.js";
import { FlameView } from "./views/flame.js";
import { footerView } from "./views/footer.js";
import { headerView, metricsView } from "./views/header.js";
import { HoldersView } from "./views/holders.js";
import { notesView } from "./views/notes.js";
import { overviewView } from "./views/overview.js";
import { codeView } from "./views/instructions.js";
import { tableView } from "./views/table.js";
import { TimelineView } from "./views/timeline.js";
import { captionView, tabsOf, toolbarView } from "./views/toolbar.js";

const PANEL_KEYS = ["zoom", "place", "trail", "sort", "trunk"];
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

/** @implements {App} */
class Application {
    /** @param {Page} page */
    constructor(page) {
        this.page = page;
        this.state = readState(page);
        /** @type {string | undefined} */
        this.chosenTheme = undefined;
        this.analysis = new Analysis(page, this.state);
        const details = detailsView(this);
        /** @type {Record<string, View[]>} */
        this.tabs = {
            overview: [overviewView(this)],
            flame: [new FlameView(this), details],
            table: [tableView(this), details],
            source: [codeView(this)],
            holders: [new HoldersView(this)],
        };
        /** @type {View[]} */
        this.fixed = [headerView, metricsView, toolbarView, captionView, notesView, footerView].map(
            (make) => make(this),
        );
        this.fixed.push(new TimelineView(this));
        const [header, metrics, toolbar, caption, notes, footer, timeline] = this.fixed.map(
            ({ element }) => element,
        );
        this.panel = el("div", "panel");
        fill(
            document.body,
            header,
            metrics,
            timeline,
            el("main", "workspace", toolbar, caption, notes, this.panel),
            footer,
        );
    }

    /** @param {Partial<State>} changes @param {boolean} replace */
    set(changes, replace = false) {
        const isInPanel = Object.keys(changes).every((key) => PANEL_KEYS.includes(key));
        const state = { ...this.state, ...changes };
        if (state.place !== this.state.place || state.by !== this.state.by) state.trail = "";
        if (state.process !== this.state.process) state.axis = "";
        this.show(state, isInPanel);
        writeState(this.page, this.state, replace);
    }

    /** @param {State} state @param {boolean} isInPanel nothing above the panel has changed */
    show(state, isInPanel = false) {
        this.state = state;
        this.analysis = new Analysis(this.page, state, this.analysis);
        if (!tabsOf(this).some(([view]) => view === state.view)) state.view = "overview";
        const isDark = state.theme ? state.theme === "dark" : prefersDark.matches;
        document.documentElement.dataset.theme = isDark ? "dark" : "light";
        const restoreFocus = noteFocus();
        hideTooltip();

        const views = this.tabs[state.view];
        if (this.panel.firstChild !== views[0].element)
            fill(
                this.panel,
                views.map(({ element }) => element),
            );
        // The details come before their neighbour, whose width depends on them.
        for (const view of [...(isInPanel ? [] : this.fixed), ...views.toReversed()]) view.update();
        restoreFocus();
    }
}

async function start() {
    const app = new Application(
        await unpackPage(document.getElementById("data")?.textContent ?? ""),
    );
    const refresh = () => app.show(app.state);
    refresh();
    addEventListener("popstate", () => {
        const state = readState(app.page);
        app.show({ ...state, theme: app.chosenTheme ?? state.theme });
    });
    addEventListener("keydown", (event) => handleKey(app, event));
    addEventListener("resize", refresh);
    prefersDark.addEventListener("change", refresh);
}

const splash = document.getElementById("splash");
if (splash) splash.textContent = "Reading the profile…";
start().catch((error) => {
    const advice = "The file may be damaged, or the browser from before 2023.";
    fill(document.body, el("p", { id: "splash" }, `Cannot show this profile: ${error}. ${advice}`));
    throw error;
});
