// Uses each view with the mouse and the keyboard.
import assert from "node:assert/strict";
import { test } from "node:test";

import {
    checkTable,
    figures,
    json,
    press,
    readTable,
    stateOf,
    sum,
    visit,
    withPage,
} from "./driver.mjs";

const MARKUP = "</script><img onerror=alert(1) src=x>";

async function useTimeline(page) {
    const { x, y, width } = await page.locator(".plot canvas").boundingBox();
    const moveTo = (share) => page.mouse.move(x + 132 + share * (width - 138), y + 100);
    await moveTo(0.97);
    assert.match(await page.textContent("#tooltip"), /RSS/);
    await page.mouse.down();
    await moveTo(0.3);
    await page.mouse.up();
    await press(page, "3");
    assert.match(
        (await checkTable(page, "story.cairn")).table.command,
        /--metric peak --from .* --to /,
    );

    await moveTo(0.2);
    await page.mouse.down();
    await page.mouse.up();
    assert.match((await checkTable(page, "story.cairn")).table.command, /--metric live --at /);
    await press(page, "Shift+ArrowRight", "Shift+ArrowRight");
    assert.match((await checkTable(page, "story.cairn")).table.command, /--from .* --to /);

    await press(page, "p", "1");
    assert.deepEqual(await figures(page, ".headline .amount"), [
        json("cairn report story.cairn").peak_bytes,
    ]);
    assert.match(await page.textContent('[aria-label="Threads"]'), /made the peak.*spike.*main/);
    await page.click(".chip");
    assert.equal((await stateOf(page)).when, undefined);
}

/** Goes down the widest frames, which are the first children of `cairn tree`. */
async function useFlameGraph(page, from, options) {
    await visit(page, { view: "flame", metric: "allocs", from, focus: "descend" });
    await page.mouse.move(0, 0);
    await page.focus(".flame canvas");
    let node = json(
        `cairn tree story.cairn --metric allocs --focus descend --threshold 0 ${options}`,
    ).root;
    for (let depth = 0; depth < 9; depth++) {
        await press(page, "ArrowDown");
        const name = await page.textContent("#tooltip .name");
        const widest = node.children[0].value;
        node = node.children.find((child) => child.name === name);
        assert.deepEqual(
            [(await figures(page, "#tooltip .amount"))[0], node.value],
            [widest, widest],
        );
    }
    await press(page, "Enter");
    assert.equal(await page.textContent(".crumbs button:last-child"), node.name);
    assert.equal((await stateOf(page)).zoom.split(".").length, 9);
    await page.click(".flame canvas", { position: { x: 50, y: 10 } });
    assert.equal((await stateOf(page)).zoom.split(".").length, 8);
    await page.goBack();
    await page.waitForFunction(
        (name) => document.querySelector(".crumbs button:last-child").textContent === name,
        node.name,
    );
}

async function useSearch(page) {
    await visit(page, { view: "flame", metric: "allocs" });
    await press(page, "/");
    await page.keyboard.type("CLIMB|grow");
    const { total } = json("cairn top story.cairn --metric allocs --focus 'climb|grow'");
    assert.deepEqual(await figures(page, ".matched"), [total]);
    await page.keyboard.type("(");
    assert.equal(await page.textContent(".matched"), "No match");
    await press(page, "Escape");
    assert.equal(await page.inputValue("#search"), "");
}

async function useTable(page) {
    await visit(page, { view: "table", metric: "allocs" });
    await page.click('[data-key="sort total"]');
    const totals = (await readTable(page)).rows.map(({ value }) => value[0]);
    assert.deepEqual(
        totals,
        [...totals].sort((a, b) => b - a),
    );
    await page.click('[data-key="sort name"]');
    const names = (await readTable(page)).rows.map(({ name }) => name);
    assert.deepEqual(names, [...names].sort());

    // Two processes each descend 1 + 2 + ... + 12 times, and all but 12 of those through climb.
    await page.click('tr:has([title="descend"])');
    assert.deepEqual(await figures(page, ".pair .amount"), [156, 156]);
    assert.deepEqual(await figures(page, '[aria-label="Callers"] .amount'), [156]);
    assert.deepEqual(await figures(page, '[aria-label="Callees"] .amount'), []);
    await page.click('tr:has([title="climb"])');
    assert.deepEqual(await figures(page, '[aria-label="Callees"] .amount'), [132]);
    await page.click('tr:has([title="load"])');
    assert.deepEqual(await figures(page, '[aria-label="Callees"] .amount'), [156, 26]);
    const { rows } = json("cairn top story.cairn --metric allocs --cum --histograms -n 0");
    const { sizes, lifetimes } = rows.find(({ name }) => name === "load").histograms;
    assert.deepEqual(
        await figures(page, ".details .histogram li"),
        [...sizes, ...lifetimes].map(({ count }) => count),
    );

    await press(page, "ArrowDown");
    assert.equal(await page.textContent(".details h2"), `${names[names.indexOf("load") + 1]}×`);
    await press(page, "ArrowUp");
    await page.click('.actions :text("Focus")');
    assert.equal((await checkTable(page, "story.cairn")).top.total, 182);
}

async function useSource(page) {
    await page.click('.actions :text("Source")');
    const [{ lines }] = json("cairn list '^load$' story.cairn --metric allocs").functions;
    const costly = lines.filter(({ value }) => value);
    assert.deepEqual(
        await figures(page, ".listings .total .amount"),
        costly.map(({ value }) => value),
    );
    assert.deepEqual(
        await page.locator(".costly .code").allTextContents(),
        costly.map(({ text }) => text),
    );
}

async function useFilters(page) {
    await visit(page, { metric: "bytes" });
    const { processes } = json("cairn report story.cairn");
    const child = processes[1];
    assert.equal(
        sum(await figures(page, '[aria-label="Resident memory"] .amount')),
        Math.max(...processes.map(({ resident }) => resident?.rss_bytes ?? 0)),
    );
    const { points } = json("cairn timeline story.cairn");
    assert.equal(
        sum(await figures(page, '[aria-label="RSS over time"] .amount')),
        Math.max(...points.map(({ rss_bytes: bytes }) => bytes ?? 0)),
    );
    await page.click(`[data-key="process ${child.image} story"]`);
    assert.deepEqual(await figures(page, ".headline .amount"), [child.allocated_bytes]);
    await page.selectOption('[aria-label="Process"]', "");
    await page.selectOption('[aria-label="Thread"]', "worker");
    assert.deepEqual(await figures(page, ".headline .amount"), [3000 * 78]);
    await page.selectOption('[aria-label="More metrics"]', { label: "Size × lifetime" });
    await page.click('[data-key="theme"]');
    const before = await page.textContent("main");
    await page.reload();
    await page.waitForSelector("#command");
    assert.equal(await page.textContent("main"), before);
    assert.equal(await page.getAttribute("html", "data-theme"), "dark");
}

async function visitNarrowly(page) {
    await page.setViewportSize({ width: 380, height: 800 });
    for (const view of ["overview", "flame", "table", "source"]) {
        await visit(page, { view });
        assert.ok(
            await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
            view,
        );
    }
}

test("each view answers the mouse and the keyboard", () =>
    withPage("story.cairn", async (page) => {
        await useTimeline(page);
        await useFlameGraph(page, "root", "");
        await useFlameGraph(page, "leaf", "--callers");
        await useSearch(page);
        await useTable(page);
        await useSource(page);
        await useFilters(page);
        await press(page, "?");
        assert.match(await page.textContent("dialog"), /Zoom in/);
        await press(page, "Escape");
        await visitNarrowly(page);
    }));

test("a deep flame graph grows as it is scrolled", () =>
    withPage("deep.folded", async (page) => {
        await visit(page, { view: "flame", trunk: "open" });
        await page.waitForFunction(() => {
            scrollTo(0, document.body.scrollHeight);
            return document.querySelector(".extent").clientHeight === 402 * 20;
        });
        await page.evaluate(() => {
            scrollTo(0, document.body.scrollHeight);
            return new Promise((resolve) => requestAnimationFrame(resolve));
        });
        const { x, y, height } = await page.locator(".extent").boundingBox();
        await page.mouse.click(x + 10, y + height - 10);
        assert.equal(await page.textContent(".crumbs button:last-child"), "f399");
        assert.ok((await page.locator(".flame canvas").boundingBox()).y > 0);
    }));

test("a match far down the flame graph can be reached", () =>
    withPage("deep.folded", async (page) => {
        await visit(page, { view: "flame", trunk: "open", search: "^f300$" });
        await page.click('[data-key="first match"]');
        await press(page, "Enter");
        assert.equal(await page.textContent(".crumbs button:last-child"), "f300");
    }));

test("lines have their numbers, and sizes say which blocks they are of", () =>
    withPage("before.cairn", async (page) => {
        await visit(page, { view: "table", metric: "leaked", by: "line" });
        assert.match(await page.textContent(".timeline .legend .line"), /:\d+/);
        await page.click(".places tbody tr");
        assert.match(await page.textContent(".details"), /Sizes of blocks\s*All blocks/);
    }));

test("frames too narrow to draw are one, which opens", () =>
    withPage("wide.folded", async (page) => {
        await press(page, "2");
        await page.focus(".flame canvas");
        await press(page, "ArrowDown", "ArrowDown", "ArrowRight");
        assert.equal(await page.textContent("#tooltip .name"), "100 other places");
        assert.deepEqual(await figures(page, "#tooltip .amount"), [5050]);
        await press(page, "Enter", "ArrowDown");
        assert.equal(await page.textContent("#tooltip .name"), "f100");
        await press(page, "Backspace");
        assert.equal(await page.textContent(".crumbs button:last-child"), "main");
    }));

test("a finding leads to its place", () =>
    withPage("findings.cairn", async (page) => {
        const { findings } = json("cairn report findings.cairn");
        assert.deepEqual(
            await page.locator(".findings p").allTextContents(),
            findings.map(({ text }) => text),
        );
        await page.click(".findings button");
        assert.ok((await figures(page, ".matched"))[0] > 0);
    }));

async function checkStaysText(page, state, selector, text) {
    await visit(page, state);
    assert.ok((await page.textContent(selector)).includes(text), `${selector} lacks ${text}`);
    assert.equal(await page.locator("img, script").count(), 0);
}

test("markup in names and in the address stays text", async () => {
    await withPage("story.cairn", async (page) => {
        await checkStaysText(page, {}, "h1", MARKUP);
        await checkStaysText(
            page,
            { view: "table", by: "thread", metric: "bytes" },
            ".places",
            "<img onerror=x>",
        );
        await checkStaysText(page, { view: "source", metric: "leaked" }, ".listings", MARKUP);
        await visit(page, { view: "table", metric: "leaked", search: "odd_file" });
        await page.click(".places tbody tr");
        assert.ok((await page.textContent(".details .path")).endsWith(`${MARKUP}.c`));

        const keys =
            "metric pool process thread focus ignore when by wrappers from zoom search place sort side theme".split(
                " ",
            );
        for (const [i, text] of [MARKUP, "__proto__", "constructor", "99999-3"].entries()) {
            const state = Object.fromEntries(keys.map((key) => [key, text]));
            await checkStaysText(
                page,
                { ...state, view: [text, "flame", "table", "source"][i] },
                ".headline",
                text,
            );
        }
        await visit(page, { view: "table", thread: "<img onerror=x>", metric: "bytes" });
        assert.equal((await checkTable(page, "story.cairn")).top.total, 3000 * 78);
    });
    await withPage("markup.folded", async (page) => {
        await checkStaysText(page, { view: "table" }, ".places", MARKUP);
        await page.click(".places tbody tr");
        await page.click('.actions :text("Focus")');
        assert.equal((await checkTable(page, "markup.folded")).top.total, 7);
        await press(page, "2");
        await page.hover(".flame canvas", { position: { x: 50, y: 50 } });
        assert.equal(await page.textContent("#tooltip .name"), MARKUP);
    });
});
