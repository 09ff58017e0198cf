// What people do in several steps: following callers, narrowing down, and moving through time.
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

const titles = (page, selector) => page.$$eval(selector, (all) => all.map((one) => one.title));
const hasFocus = (page, selector) =>
    page.evaluate((within) => Boolean(document.activeElement.closest(within)), selector);

test("a trail of callers reaches main through a recursion, and keeps its start", () =>
    withPage("story.cairn", async (page) => {
        await visit(page, { view: "table", metric: "allocs" });
        await page.click('tr:has([title="descend"])');
        await page.focus('[aria-label="Callers"] .bars button');
        await press(page, "Enter");
        assert.ok(await hasFocus(page, '[aria-label="Callers"]'));
        await press(page, "Enter");
        assert.deepEqual(await titles(page, ".trail .place"), ["load", "main"]);
        assert.deepEqual(await figures(page, ".trail .amount"), [156, 156]);
        assert.equal(await page.textContent(".details h2"), "descend×");
        await page.click('[data-key="step 0"]');
        await page.click('[data-key="climb"]');
        assert.deepEqual(await titles(page, ".trail .place"), ["load", "main"]);
    }));

test("the rest of a list opens", () =>
    withPage("wide.folded", async (page) => {
        await visit(page, { view: "table", sort: "total" });
        await page.click('tr:has([title="main"])');
        await page.click('[aria-label="Callees"] .rest button');
        assert.equal(await page.locator('[aria-label="Callees"] .place').count(), 28);
        assert.equal(sum(await figures(page, '[aria-label="Callees"] .amount')), 1_005_050);

        await visit(page, { view: "flame", search: "^f7$" });
        await page.focus(".flame canvas");
        await press(page, "ArrowDown", "ArrowDown", "ArrowRight");
        assert.match(await page.textContent("#tooltip"), /100 other places.*matches among them/);

        await page.setViewportSize({ width: 390, height: 800 });
        await visit(page, { view: "table" });
        assert.ok(await page.isVisible(':text("Show more")'));
        assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }));

test("filters add up, and take lines and what a search found", () =>
    withPage("before.cairn", async (page) => {
        const total = async () => (await checkTable(page, "before.cairn")).top.total;
        const act = async (name, action) => {
            await page.click(`tr:has([title="${name}"])`);
            await page.click(`[data-key="${action}"]`);
        };
        await visit(page, { view: "table", metric: "bytes" });
        await act("make_index", "Ignore");
        await act("make_table", "Ignore");
        assert.equal(await total(), 300);
        await page.selectOption('[aria-label="Group"]', "line");
        await page.click(".places tbody tr");
        await page.click('[data-key="Ignore"]');
        assert.equal(await total(), 100);
        await page.focus(".chip");
        await press(page, "Enter");
        assert.ok(await hasFocus(page, "main"));
        assert.equal(await total(), 30_100);

        await visit(page, { view: "table", metric: "bytes", search: "MAKE_" });
        await page.click(':text("Focus on them")');
        await act("make_table", "Focus");
        assert.equal(await total(), 5000);
        assert.equal(await page.locator(".chip").count(), 2);

        const { line } = json("cairn top before.cairn --by line").rows[0];
        await visit(page, { view: "table", metric: "bytes", search: `page_edit.c:${line}` });
        assert.deepEqual(await titles(page, "tbody .place"), ["make_index"]);
    }));

test("a search finds operators as they are spelled", () =>
    withPage("operators.folded", async (page) => {
        for (const [search, value] of [
            ["operator[]", 3],
            ["OPERATOR(", 4],
        ]) {
            await visit(page, { view: "table", search });
            assert.deepEqual(await figures(page, ".matched"), [value]);
        }
    }));

test("each row of processes selects just what it stands for", () =>
    withPage("many.cairn", async (page) => {
        const rows = page.locator(".processes tbody tr");
        const count = await rows.count();
        assert.match(await page.textContent(".processes"), /×/);
        await visit(page, { metric: "peak" });
        for (const i of [0, 1, count - 3, count - 2, count - 1]) {
            const cells = await rows.nth(i).locator("td").allTextContents();
            await rows.nth(i).locator("button").click();
            const tile = (name) => page.textContent(`[data-key="metric  ${name}"] b`);
            assert.equal(await tile("peak"), cells[1]);
            assert.ok(cells.includes(await tile("allocs")));
            const shown = await figures(page, ".headline .amount");
            assert.deepEqual(shown, [json(await page.textContent("#command")).total]);
        }
        await rows.nth(1).locator("button").click();
        await page.click(':text("Show the whole run")');
        assert.equal((await stateOf(page)).axis, "all");
        await visit(page, { process: "999999999" });
        assert.match(await page.textContent(".view-notes"), /no process 999999999/);
    }));

test("the pointer and the keys move through time without surprises", () =>
    withPage("story.cairn", async (page) => {
        const { x, y, width } = await page.locator(".plot canvas").boundingBox();
        for (const share of [0.2, 0.35, 0.5, 0.99]) {
            await page.mouse.move(x + 132 + share * (width - 138), y + 100);
            const shown = await page.textContent("#tooltip .legend .amount");
            await page.mouse.down();
            await page.mouse.up();
            assert.equal(await page.textContent(".headline .amount"), shown);
        }
        await press(page, "ArrowLeft");
        assert.match(await page.textContent("#tooltip"), /RSS/);
        const soFar = await page.textContent('[data-key="metric  peak"] b');
        const ends = [];
        for (let i = 0; i < 3; i++) {
            await press(page, "Shift+ArrowLeft");
            ends.push((await stateOf(page)).when.split("-").map(Number));
        }
        assert.ok(ends[2][0] < ends[1][0] && ends[1][0] < ends[0][0] && ends[2][1] === ends[0][1]);
        await page.click(':text("Zoom to the range")');
        assert.match((await stateOf(page)).axis, /^\d+-\d+$/);
        await page.click(".chip");
        assert.equal(await page.textContent(".headline b"), "Peak heap");

        await visit(page, { metric: "live", when: `${ends[0][1]}` });
        await page.click('[data-key="metric  peak"]');
        assert.equal(await page.textContent(".headline b"), "Peak heap so far");
        assert.ok(soFar.endsWith(await page.textContent(".headline .amount")));

        await page.focus(".plot canvas");
        await press(page, "End");
        const { when } = await stateOf(page);
        await press(page, "ArrowRight");
        assert.equal((await stateOf(page)).when, when);
        await page.mouse.move(x + 200, y + 100);
        await page.mouse.down();
        await page.mouse.move(x + 400, y + 100);
        await press(page, "Escape");
        await page.mouse.up();
        assert.equal((await stateOf(page)).when, when);

        await visit(page, { thread: "worker" });
        const highest = await page.textContent(".timeline .legend .amount");
        assert.deepEqual([...(await clickAlong(page, 30))], [highest]);
    }));

/** Clicks each label in a row above the chart, and returns the figures that they lead to. */
async function clickAlong(page, top) {
    const found = new Set();
    const { x, y, width } = await page.locator(".plot canvas").boundingBox();
    for (let left = 140; left < width; left += 25) {
        await page.mouse.move(x + left, y + top);
        if (await page.$eval(".plot canvas", ({ style }) => style.cursor !== "pointer")) continue;
        await page.mouse.click(x + left, y + top);
        found.add(await page.textContent(top < 20 ? ".chip" : ".headline .amount"));
    }
    return found;
}

test("marks that are close can each be chosen", () =>
    withPage("before.cairn", async (page) => {
        assert.match([...(await clickAlong(page, 10))].join(), /^At begin, .*,At ready, [^,]*$/);
    }));

test("the lines of a comparison add up, and growth sorts apart", async () => {
    await withPage("--base before.cairn after.cairn", async (page) => {
        await visit(page, { view: "table", metric: "bytes", sort: "total" });
        await page.click('tr:has([title="prepare"])');
        await page.click('[data-key="Source"]');
        const values = await figures(page, ".listings .total .amount");
        assert.equal(sum(values.map((value, i) => (i % 2 ? value : -value))), -30_000);
        assert.match(await page.textContent(".listings"), /Only in the base/);

        await visit(page, { view: "table", metric: "bytes" });
        await page.click('tr:has([title="make_index"])');
        await press(page, "4");
        assert.match(await page.textContent(".listings"), /no source of make_index/);
    });
    await withPage("--base story.cairn larger.cairn", async (page) => {
        for (const [trend, name] of [
            ["more", "grow"],
            ["less", "spike"],
        ]) {
            await visit(page, { view: "table", trend });
            assert.equal((await readTable(page)).rows[0].name, name);
        }
    });
});

test("every estimate has its range", () =>
    withPage("sampled.cairn", async (page) => {
        const { interval } = json("cairn top sampled.cairn --metric bytes --focus '^grow$'");
        const range = [interval.low, interval.high];
        await visit(page, { view: "flame", metric: "bytes", search: "^grow$" });
        assert.deepEqual(await figures(page, ".matched + .interval"), range);
        await page.click('.details button:has([title="grow"])');
        assert.deepEqual(await figures(page, '[aria-label="Callers"] .interval'), range);
        await visit(page, { view: "flame", metric: "bytes", from: "leaf", focus: "^grow$" });
        await page.focus(".flame canvas");
        await press(page, "ArrowDown");
        assert.deepEqual(await figures(page, "#tooltip .interval"), range);
    }));

test("the menu of metrics, a double click and stepping back do what they seem to", () =>
    withPage("story.cairn", async (page) => {
        assert.match(await page.textContent(".metrics .tile:nth-child(2)"), /Leaked/);
        const count = await page.locator('[aria-label="More metrics"] option').count();
        const seen = new Set();
        await page.focus('[aria-label="More metrics"]');
        for (let i = 1; i < count; i++) {
            await press(page, "ArrowDown");
            seen.add(await page.textContent("#command"));
        }
        assert.equal(seen.size, count - 1);

        await visit(page, { view: "flame", metric: "allocs", trunk: "open" });
        // Firefox does not count the clicks of a driver.
        await page.click(".flame canvas", { position: { x: 20, y: 30 } });
        const { x, y } = await page.locator(".flame canvas").boundingBox();
        const second = { detail: 2, clientX: x + 20, clientY: y + 30 };
        await page.dispatchEvent(".flame canvas", "click", second);
        assert.equal((await stateOf(page)).zoom.split(".").length, 1);
        await page.click('[data-key="theme"]');
        await page.goBack();
        await page.waitForFunction(() => !location.hash.includes("zoom"));
        assert.equal(await page.getAttribute("html", "data-theme"), "dark");
    }));
