import { execFileSync } from "node:child_process";

import { chromium, firefox } from "playwright-core";

/** The one that $FIREFOX or $CHROMIUM names, or else the system's Chromium. None is downloaded. */
export function launchBrowser(timeout) {
    const script = 'command -v "${FIREFOX:-${CHROMIUM:-chromium}}"';
    const executablePath = execFileSync("sh", ["-c", script], { encoding: "utf8" }).trim();
    return process.env.FIREFOX
        ? firefox.launch({ executablePath, timeout, channel: "moz-firefox" })
        : chromium.launch({ executablePath, timeout, args: ["--disable-gpu"] });
}
