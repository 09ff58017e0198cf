// Usage: node page.mjs PAGE ROUNDS OUTPUT.json
// Times a page in milliseconds, each step up to the frame that shows its result.
import { writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

import { launchBrowser } from "../tests/browser/launch.mjs";

const [path, rounds, output] = process.argv.slice(2);
const times = {};

/** Runs in the page. Notes when the first view, and the answer to each input, has been painted. */
function watchFrames() {
    const afterPaint = (start) =>
        new Promise((resolve) =>
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start))),
        );
    new MutationObserver((_, observer) => {
        if (!document.getElementById("command")) return;
        observer.disconnect();
        window.latency = afterPaint(0);
    }).observe(document, { childList: true, subtree: true });
    for (const type of ["pointerup", "keydown"])
        addEventListener(type, (event) => (window.latency = afterPaint(event.timeStamp)), true);
}

async function time(page, name, action) {
    await action();
    (times[name] ??= []).push(await page.evaluate(() => window.latency));
}

/** Zooms in on the widest frame of a row that is in sight, and out again. */
async function zoom(page, name, rows) {
    const { x, y } = await page.locator(".flame canvas").boundingBox();
    for (const row of rows) {
        await time(page, name, () => page.mouse.click(x + 3, y + 20 * row + 10));
        if (!new URL(page.url()).hash.includes("zoom=")) throw new Error("the click did not zoom");
        await time(page, name, () => page.click(".crumbs button"));
    }
}

const browser = await launchBrowser();
for (let round = 0; round < Number(rounds); round++) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    await page.addInitScript(watchFrames);
    await time(page, "Open", () =>
        page.goto(pathToFileURL(path).href).then(() => page.waitForSelector("#command")),
    );
    await time(page, "Change the metric", () => page.click('[data-key="metric  allocs"]'));
    await time(page, "Show the table", () => page.keyboard.press("3"));
    await time(page, "Show the flame graph", () => page.keyboard.press("2"));
    await zoom(page, "Zoom, from the root", [2, 5, 9]);
    await time(page, "Turn it to the leaf", () => page.keyboard.press("i"));
    await zoom(page, "Zoom, from the leaf", [1, 2]);
    await page.keyboard.press("i");

    const { x, y, width } = await page.locator(".plot canvas").boundingBox();
    await page.mouse.move(x + 0.4 * width, y + 80);
    await page.mouse.down();
    await page.mouse.move(x + 0.8 * width, y + 80);
    await time(page, "Choose a range", () => page.mouse.up());
    await page.close();
}
await browser.close();
writeFileSync(output, JSON.stringify(times));
