import { execFileSync } from "node:child_process";

import { chromium } from "playwright-core";

/** The one that $CHROMIUM names, or else the system's. Playwright downloads none. */
export function launchChromium(timeout) {
    const script = 'command -v "${CHROMIUM:-chromium}"';
    const executablePath = execFileSync("sh", ["-c", script], { encoding: "utf8" }).trim();
    return chromium.launch({ executablePath, timeout, args: ["--disable-gpu"] });
}
