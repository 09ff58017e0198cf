// The overview's cards about waiting, held to `cairn locks`.
import assert from "node:assert/strict";
import { test } from "node:test";

import { figures, json, stateOf, withPage } from "./driver.mjs";

test("a deadlock has its threads, and each waiter its holder", () =>
    withPage("stuck.cairn", async (page) => {
        const { deadlocks, holders, total } = json("cairn locks stuck.cairn");
        const shown = await page.locator('[aria-label="Deadlock"] .stack').allTextContents();
        assert.equal(shown.length, 3);
        for (const [index, { tid, text }] of deadlocks[0].threads.entries())
            assert.ok(shown[index].startsWith(`Thread ${tid} ${text}philosopher`), shown[index]);

        const values = holders.flatMap(({ waiters }) => waiters.map(({ value }) => value));
        const rows = await figures(page, '[aria-label="Locks"] .amount');
        assert.ok(rows.length >= 3 && rows.every((value) => values.includes(value)), `${rows}`);
        assert.match(await page.textContent('[aria-label="Waiting"]'), /lockphilosopher/);

        await page.click('[data-key="holder 0 0"]');
        assert.equal((await stateOf(page)).metric, "contention");
        assert.deepEqual(await figures(page, ".headline .amount"), [total]);
    }));
