// The counts of `record --count` in the table.
import assert from "node:assert/strict";
import { test } from "node:test";

import { withPage } from "./driver.mjs";

test("a function's calls stand beside its CPU time, but not beside a part of that", () =>
    withPage("counted.cairn", async (page) => {
        const cells = page.locator(".places tbody tr", { hasText: "c_slow" }).locator("td.calls");
        await page.evaluate('location.hash = "view=table&metric=cpu"');
        await cells.first().waitFor();
        assert.match((await cells.allTextContents()).join("|"), /^2,000\|~?[\d.]+ [nµm]s$/);

        await page.evaluate('location.hash = "view=table&metric=cpu&focus=works"');
        await cells.first().waitFor({ state: "detached" });
    }));
