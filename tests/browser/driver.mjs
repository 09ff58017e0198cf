// Opens pages in the system's Chromium. test_html.py puts the profiles in $PROFILES.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { pathToFileURL } from "node:url";

import { launchBrowser } from "./launch.mjs";

const PATIENCE_MS = 120_000;

const browser = await launchBrowser(PATIENCE_MS);
const tab = await browser.newPage();
const events = [];
let pageCount = 0;
tab.setDefaultTimeout(PATIENCE_MS);
tab.on("console", (message) => events.push(message.text()));
tab.on("pageerror", (error) => events.push(error.stack));
tab.on("dialog", (dialog) => events.push(dialog.message()) && dialog.dismiss());
tab.on("request", (request) => events.push(request.url().split("#")[0]));
after(() => browser.close());

/** Runs a command line that begins with "cairn" among the profiles, and returns what it prints. */
export function shell(line) {
    const script = `cairn() { "$CAIRN" "$@"; }; ${line}`;
    const options = {
        cwd: process.env.PROFILES,
        encoding: "utf8",
        maxBuffer: 1 << 28,
        stdio: "pipe",
    };
    return execFileSync("sh", ["-c", script], options);
}

export const json = (line) => JSON.parse(shell(`${line} --json`));

/** Makes a page and hands it to `use`. It must ask for nothing, log nothing and open no dialog. */
export async function withPage(options, use) {
    const name = `page-${++pageCount}.html`;
    shell(`cairn html -o ${name} ${options}`);
    const url = pathToFileURL(`${process.env.PROFILES}/${name}`).href;
    events.length = 0;
    try {
        await tab.setViewportSize({ width: 1200, height: 900 });
        await tab.goto(url);
        await tab.waitForSelector("#command");
        await use(tab);
    } finally {
        assert.deepEqual(
            events.filter((event) => event !== url),
            [],
        );
    }
}

/** Goes to a view as a link does. */
export function visit(page, state) {
    return page.evaluate(
        (fragment) => {
            const changed = new Promise((resolve) =>
                addEventListener("hashchange", resolve, { once: true }),
            );
            if (location.hash === `#${fragment}`) return undefined;
            location.hash = fragment;
            return changed.then(() => undefined);
        },
        new URLSearchParams({ theme: "light", ...state }).toString(),
    );
}

export async function press(page, ...keys) {
    for (const key of keys) await page.keyboard.press(key);
}

export const stateOf = (page) =>
    page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));

/** The exact figures of every match. */
export function figures(page, selector) {
    return page.$$eval(selector, (all) =>
        all.flatMap((one) => one.dataset.values.split(" ").map(Number)),
    );
}

/** Runs in the page. The figures are lists, with one for each side. */
function readTableAt(fragment) {
    if (fragment) {
        history.replaceState(null, "", `#${fragment}`);
        dispatchEvent(new PopStateEvent("popstate"));
    }
    const read = (parent, selector) =>
        parent.querySelector(selector)?.dataset.values.split(" ").map(Number);
    // As one string, which is far quicker to hand over.
    return JSON.stringify({
        command: document.getElementById("command").textContent,
        total: read(document, ".headline .amount"),
        interval: read(document, ".headline .interval"),
        rest: read(document, "tfoot .amount"),
        rows: [...document.querySelectorAll(".places tbody tr")].map((row) => ({
            name: row.querySelector(".place").title,
            self: read(row, ".self .amount"),
            value: read(row, ".total .amount") ?? read(row, ".self .amount"),
            interval: read(row, ".total .interval"),
            isNoise: row.querySelector(".total .share")?.textContent === "noise",
        })),
    });
}

/** The table of a state, or else the one in view. */
export async function readTable(page, state) {
    const fragment = state && `${new URLSearchParams({ view: "table", ...state })}`;
    return JSON.parse(await page.evaluate(readTableAt, fragment));
}

export const sum = (values) => values.reduce((a, b) => a + b, 0);

/** Takes each of the page's rows out of the command's, and returns how many are left. */
export function countMissing(shown, printed, message) {
    // The page names an address after the link that was run, and JSON after the file.
    const spell = (row) => JSON.stringify(row).replace(/"[^"]*\+0x/, '"+0x');
    const left = printed.map(spell);
    for (const row of shown.map(spell)) {
        assert.ok(left.includes(row), `${message}: the command has no row ${row}`);
        left.splice(left.indexOf(row), 1);
    }
    return left.length;
}

/** Holds a table to the command that the page names, and returns both. */
export async function checkTable(page, file, state) {
    const table = await readTable(page, state);
    assert.ok(table.command.endsWith(` ${file}`), table.command);
    const top = json(`${table.command} --cum -n 0`);
    const ends = (interval) => interval && [interval.low, interval.high];
    assert.deepEqual(
        [table.total, table.interval],
        [[top.total], ends(top.interval)],
        table.command,
    );
    const missing = countMissing(
        table.rows.map(({ name, self, value, interval }) => [name, ...self, ...value, interval]),
        top.rows.map(({ name, self, value, interval }) => [name, self, value, ends(interval)]),
        table.command,
    );
    assert.equal(missing > 0, table.rest !== undefined, table.command);
    assert.equal(
        sum([...table.rows.flatMap(({ self }) => self), ...(table.rest ?? [])]),
        top.total,
    );
    return { table, top };
}
