// The page does its own sums. These hold them to the commands'.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import {
    checkTable,
    countMissing,
    figures,
    json,
    readTable,
    stateOf,
    sum,
    visit,
    withPage,
} from "./driver.mjs";

const TIMED = [
    "peak",
    "live",
    "allocs",
    "bytes",
    "temporary",
    "spacetime",
    "mapped",
    "cpu",
    "wall",
];
const UNTIMED = ["leaked", "reallocs", "realloc_bytes", "realloc_shrinks"];

/** Two instants that divide the run. */
async function findInstants(page) {
    const instants = [];
    for (const x of [280, 600]) {
        await page.click(".plot canvas", { position: { x, y: 100 } });
        await page.keyboard.press("ArrowLeft");
        instants.push((await stateOf(page)).when);
    }
    return instants;
}

test("every metric, filter, instant and range gives the figures of cairn top", () =>
    withPage("story.cairn", async (page) => {
        const [early, late] = await findInstants(page);
        const [parent, child] = json("cairn report story.cairn").processes.map(
            ({ pid }) => `${pid}`,
        );
        const filters = [
            {},
            { process: child },
            { process: parent, ignore: "^spike$" },
            { thread: "worker" },
            { process: "story", focus: "load|work" },
        ];
        const spans = {
            "": /^(?!.*--(at|to))/,
            peak: /--at peak/,
            [late]: /--at \S/,
            [`${early}-${late}`]: /--from .* --to /,
        };
        const states = [
            ...TIMED.flatMap((metric) => Object.keys(spans).map((when) => ({ metric, when }))),
            ...UNTIMED.map((metric) => ({ metric, when: "" })),
        ];
        // What is not drawn takes less time.
        await page.evaluate(() =>
            document.querySelectorAll("body > *").forEach((part) => (part.style.display = "none")),
        );
        let costly = 0;
        for (const [i, state] of states.entries()) {
            // A level's instant depends on the filter, so those are tried with all of them.
            const isLevel = ["peak", "live", "mapped"].includes(state.metric);
            for (const filter of isLevel ? filters : [{}, filters[1 + (i % 4)]]) {
                const { table, top } = await checkTable(page, "story.cairn", {
                    chart: "hidden",
                    ...state,
                    ...filter,
                });
                assert.equal(top.metric, state.metric);
                assert.match(table.command, spans[state.when]);
                for (const key of Object.keys(filter))
                    assert.match(table.command, new RegExp(`--${key} `));
                costly += top.total > 0;
            }
        }
        assert.ok(costly > 40, `only ${costly} selections had a cost`);

        for (const metric of ["peak", "live", "allocs", "spacetime"]) {
            for (const when of Object.keys(spans)) {
                const state = { chart: "hidden", pool: "nodes", metric, when };
                assert.match(
                    (await checkTable(page, "story.cairn", state)).table.command,
                    /--pool nodes/,
                );
            }
        }
        for (const by of ["line", "file", "module", "thread", "process"]) {
            await visit(page, {
                view: "table",
                chart: "hidden",
                metric: "bytes",
                by,
                wrappers: by === "line" ? "1" : "",
            });
            assert.match(
                (await checkTable(page, "story.cairn")).table.command,
                new RegExp(`--by ${by}`),
            );
        }
    }));

test("my code only gives the figures of cairn top --mine, also when pruned", async () => {
    await withPage("shop.cairn", async (page) => {
        await visit(page, { view: "table" });
        await page.click('[data-key="mine"]');
        const { table } = await checkTable(page, "shop.cairn");
        assert.match(table.command, /--mine/);
        assert.deepEqual([table.rows[0].name, table.rows[0].self], ["load", [5_000_000]]);
        for (const state of [{ metric: "cpu" }, { by: "line" }, { focus: "table_", wrappers: "1" }])
            await checkTable(page, "shop.cairn", { mine: "1", ...state });
    });
    await withPage("--max-stacks 1 --not-mine count shop.cairn", async (page) => {
        const { rows, command } = await readTable(page, {});
        const own = ({ name, self }) => [name, ...[self].flat()];
        assert.deepEqual(rows.slice(0, 4).map(own), json(command).rows.slice(0, 4).map(own));
    });
});

test("the peak of what is not ignored is that of cairn top", async () => {
    for (const file of ["phases.cairn", "mixed.cairn"])
        await withPage(file, async (page) => {
            const { top } = await checkTable(page, file, { ignore: "^unwanted" });
            assert.ok(top.total > 0);
            assert.match(await page.textContent(".view-notes"), /not ignored/);
        });
});

test("the timeline has the largest places of cairn timeline", () =>
    withPage("compiler.cairn", async (page) => {
        for (const state of [
            { metric: "live" },
            { metric: "allocs" },
            { metric: "live", process: "cc1" },
        ]) {
            await visit(page, state);
            const options = Object.entries(state).map(([key, value]) => `--${key} ${value}`);
            const { holders } = json(`cairn timeline compiler.cairn ${options.join(" ")}`);
            const shown = await figures(page, ".timeline .legend .amount");
            assert.deepEqual(
                shown,
                holders.slice(0, 7).map(({ value }) => value),
            );
        }
        for (const state of [
            {},
            { process: "cc1" },
            { metric: "cpu", sort: "total" },
            { process: "as", metric: "live", when: "peak" },
        ]) {
            await visit(page, { view: "table", ...state });
            assert.ok((await checkTable(page, "compiler.cairn")).top.total > 0);
        }
    }));

test("the command's options choose the first view", () =>
    withPage(
        "story.cairn --metric bytes --from loaded --ignore '^[[:lower:]]eak_' --alloc-fn '^spike$'",
        async (page) => {
            await page.keyboard.press("3");
            assert.deepEqual(await stateOf(page), { view: "table" });
            const { table } = await checkTable(page, "story.cairn");
            assert.deepEqual([table.rows[0].name, table.total], ["main", [9_000_000]]);
        },
    ));

test("pruning keeps totals and own costs, and says so", () =>
    withPage("compiler.cairn --max-stacks 2000", async (page) => {
        for (const state of [
            { metric: "allocs" },
            { metric: "peak", process: "cc1" },
            { metric: "bytes", when: "peak" },
            { metric: "cpu" },
        ]) {
            await visit(page, { view: "table", ...state });
            const table = await readTable(page);
            const top = json(`${table.command} -n 0`);
            assert.deepEqual(table.total, [top.total]);
            const shown = table.rows
                .map(({ name, self }) => [name, ...self])
                .filter(([, self]) => self);
            countMissing(
                shown,
                top.rows.map(({ name, self }) => [name, self]),
                table.command,
            );
        }
        await visit(page, { view: "table", metric: "allocs", search: "^\\[other\\]$" });
        assert.ok((await readTable(page)).rows[0].value[0] > 0);
        assert.match(await page.textContent(".view-notes"), /pruned/);
    }));

test("a sampled heap has the command's intervals", () =>
    withPage("sampled.cairn", async (page) => {
        const [early, late] = await findInstants(page);
        for (const state of [
            { metric: "peak" },
            { metric: "allocs" },
            { metric: "bytes", when: `${early}-${late}` },
        ]) {
            await visit(page, { view: "table", ...state });
            assert.ok((await checkTable(page, "sampled.cairn")).table.interval);
            assert.match(await page.textContent(".headline .amount"), /^≈/);
        }
        assert.match(await page.textContent(".view-notes"), /estimates/);
    }));

test("a change is noise by the coarser side's samples, as in cairn diff", async () => {
    // Node would take a file named .js for CommonJS.
    const source = readFileSync(new URL("../../web/data/uncertainty.js", import.meta.url), "utf8");
    const { isNoise } = await import(`data:text/javascript,${encodeURIComponent(source)}`);
    assert.equal(isNoise([0, 9010], [1005, 1000]), true);
    assert.equal(isNoise([0, 9010], [1000, 1000]), false);
    assert.equal(isNoise([5, 6], [0, 0]), false);
});

test("a base gives the figures of cairn diff", () =>
    withPage("--base story.cairn larger.cairn", async (page) => {
        assert.match(await page.textContent('[aria-label="What grew"] li'), /grow/);
        assert.match(await page.textContent('[aria-label="What shrank"] li'), /spike/);
        for (const state of [
            { metric: "peak" },
            { metric: "bytes", by: "line" },
            { metric: "cpu" },
            { metric: "leaked", focus: "load" },
        ]) {
            await visit(page, { view: "table", ...state });
            // A sample in the kernel brings a dozen places, so all may not fit at first.
            const more = page.locator('.places :text("Show more")');
            while (await more.count()) await more.click();
            const table = await readTable(page);
            const diff = json(`${table.command} --cum -n 0`);
            assert.deepEqual(table.total, [diff.total.old, diff.total.new]);
            const shown = table.rows.map(({ name, value, isNoise }) => [name, ...value, isNoise]);
            const rows = diff.rows.map((row) => [
                row.name,
                row.old,
                row.new,
                row.within_noise && row.change !== 0,
            ]);
            assert.equal(countMissing(shown, rows, table.command), 0);
            assert.equal(
                sum(table.rows.map(({ self }) => self[1])) + table.rest[1],
                diff.total.new,
            );
        }
        await visit(page, { view: "flame", metric: "leaked", from: "leaf" });
        await page.focus(".flame canvas");
        await page.keyboard.press("ArrowDown");
        assert.deepEqual(await figures(page, "#tooltip .amount"), [1_202_400, 1_802_400]);
        assert.ok(await page.isHidden(".timeline"));

        await visit(page, { view: "table" });
        await page.click('[data-key="Profile base"]');
        await checkTable(page, "story.cairn");
        assert.ok(await page.isVisible(".timeline"));
    }));

test("profiles that lack something leave its views out", async () => {
    for (const [file, hasTimeline] of [
        ["version-1.cairn", false],
        ["story.massif", true],
        ["cpu.cairn", true],
    ]) {
        await withPage(`--no-source ${file}`, async (page) => {
            assert.equal(await page.isVisible(".timeline"), hasTimeline, file);
            assert.deepEqual(await page.locator(".toolbar nav button").allTextContents(), [
                "Overview",
                "Flame graph",
                "Table",
            ]);
            await page.keyboard.press("2");
            await page.keyboard.press("3");
            assert.ok((await checkTable(page, file)).top.total > 0);
            await page.keyboard.press("]");
            if (hasTimeline) await page.click(".plot canvas");
            await checkTable(page, file);
        });
    }
});

test("a heap that was not seen is not 0", () =>
    withPage("static.cairn", async (page) => {
        assert.equal(await page.textContent(".tile b"), "not seen");
        assert.match(await page.textContent(".notes"), /statically linked/);
    }));

test("figures past 2^53 are said to be rounded", () =>
    withPage("huge.folded", async (page) => {
        assert.match(await page.textContent(".view-notes"), /rounds/);
        assert.equal(await page.textContent(".headline .amount"), "≈4.61168601843e+18");
    }));
