// The view of holders, held to `cairn holders`.
import assert from "node:assert/strict";
import { test } from "node:test";

import { checkTable, figures, json, press, stateOf, visit, withPage } from "./driver.mjs";

/** Maps each row's path to its bytes, or to their change. */
async function readRows(page) {
    const rows = await page.$$eval(".holders tbody tr:has(b, mark)", (all) =>
        all.map((row) => [
            row.querySelector("b, mark").title,
            row.querySelector(".amount").dataset.values.split(" ").map(Number),
        ]),
    );
    return new Map(rows.map(([path, [first, second]]) => [path, second - first || first]));
}

const flatten = (node) => [node, ...node.children.flatMap(flatten)];

async function checkRows(page, state) {
    await visit(page, { view: "holders", ...state });
    const command = await page.textContent("#command");
    const { total, root } = json(`${command} --threshold 0`);
    const [first, second] = await figures(page, ".headline .amount");
    assert.equal(second === undefined ? first : second - first, total, command);
    const printed = new Map(flatten(root).map(({ path, value }) => [path, value]));
    const shown = await readRows(page);
    assert.ok(shown.size > 0, command);
    for (const [path, value] of shown)
        assert.equal(value, printed.get(path), `${command}: ${path}`);
    return shown;
}

test("each moment, filter and ranking gives the figures of cairn holders", () =>
    withPage("held.cairn", async (page) => {
        assert.equal((await checkRows(page, {})).get("draft"), 8 << 20);
        assert.equal((await checkRows(page, { moment: "end" })).get("[lost]"), 70_000);
        await checkRows(page, { moment: "round#2", rank: "type" });
        const texts = await checkRows(page, { moment: "round", focus: "make_text" });
        assert.equal(texts.get("store.sessions"), 1_008_000);
        await checkRows(page, { moment: "__proto__", ignore: "add_names\nwrite_draft" });
    }));

test("the tree opens and closes, finds a field, and leads to its line", () =>
    withPage("held.cairn", async (page) => {
        await page.click('[aria-label="Largest holders"] button');
        await page.selectOption('[aria-label="Moment"]', "end");
        await page.focus(".holders tbody tr");
        await press(page, "ArrowLeft");
        assert.ok(!(await readRows(page)).has("store.names"));
        await press(page, "/");
        await page.keyboard.type("names");
        assert.deepEqual(await page.locator(".holders mark").allTextContents(), [".names"]);
        await page.click("tr:has(mark) .origin button");
        assert.equal((await stateOf(page)).view, "table");
        assert.equal(await page.textContent(".details h2"), "make_text×");

        await page.click('[data-key="metric  lost"]');
        assert.equal((await checkTable(page, "held.cairn")).top.total, 70_000);
        await page.selectOption('[aria-label="More metrics"]', { label: "Still reachable" });
        await checkTable(page, "held.cairn");

        await visit(page, {});
        await page.click('.findings li:has-text("keeps") button');
        assert.equal((await stateOf(page)).view, "holders");
        await page.setViewportSize({ width: 380, height: 800 });
        assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }));

test("a comparison shows the holder that grew", () =>
    withPage("--base held.early.cairn held.late.cairn", async (page) => {
        const shown = await checkRows(page, {});
        assert.equal(shown.get("store.sessions"), 2000 * 1024);
        assert.ok(!shown.has("store.names"));
    }));
