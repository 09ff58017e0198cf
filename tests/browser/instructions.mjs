// The view of instructions, held to `cairn list --asm`.
import assert from "node:assert/strict";
import { test } from "node:test";

import { figures, json, stateOf, visit, withPage } from "./driver.mjs";

async function checkListing(page, options) {
    const name = await page.textContent(".listings h2");
    const [listing] = json(`cairn list --asm '^${name}$' ${options} mill.cairn`).functions;
    const shown = await page.$$eval(".instruction.costly", (all) =>
        all.map((row) => [
            parseInt(row.querySelector(".number").textContent, 16),
            Number(row.querySelector(".self .amount")?.dataset.values ?? 0),
            Number(row.querySelector(".total .amount").dataset.values),
        ]),
    );
    assert.deepEqual(
        shown,
        listing.instructions.flatMap(({ address, self, value }) =>
            value ? [[address, self, value]] : [],
        ),
    );
    assert.deepEqual(await figures(page, '.bars [aria-current="true"] .amount'), [
        listing.self,
        listing.value,
    ]);
    return name;
}

test("instructions have the costs that cairn list gives them", () =>
    withPage("mill.cairn", async (page) => {
        await visit(page, { view: "source", metric: "cpu" });
        await page.click('.segments :text("Instructions")');
        assert.equal(await checkListing(page, "--metric cpu"), "grind");
        assert.match(await page.textContent(".hottest .code"), /rep movsb/);

        await visit(page, { view: "source", code: "asm", metric: "bytes" });
        await page.click('.bars :text-is("main")');
        assert.equal(await checkListing(page, "--metric bytes"), "main");
        assert.deepEqual(await figures(page, ".callee .amount"), [3000, 200]);
        assert.match(await page.textContent(".listings"), /↳ take_toll +mill.c:\d+ +kept = malloc/);
        await visit(page, { view: "source", code: "asm", metric: "bytes", focus: "wheat" });
        await page.click('.bars :text-is("main")');
        await checkListing(page, "--metric bytes --focus wheat");

        await visit(page, { view: "table", metric: "bytes", search: "take_toll" });
        await page.click(".places tbody tr");
        await page.click('.actions :text("Instructions")');
        assert.equal((await stateOf(page)).code, "asm");
        assert.equal(await checkListing(page, "--metric bytes"), "main");
    }));
