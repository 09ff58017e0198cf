// Builds elements. Strings become text nodes and attribute values, never markup.

/**
 * An attribute whose value is a function listens to that event. `style` is an object of properties,
 * since the page's policy forbids the attribute. An element with a `data-key` keeps the keyboard's
 * focus when it is built anew.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | number | boolean | undefined | Record<string, string> |
 * ((event: Event) => void)>} attributes or the class
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(
        typeof attributes === "string" ? { class: attributes } : attributes,
    )) {
        if (typeof value === "function") element.addEventListener(name, value);
        else if (typeof value === "object")
            Object.entries(value).forEach((entry) => element.style.setProperty(...entry));
        else if (value !== undefined) element.setAttribute(name, String(value));
    }
    return fill(element, children);
}

/**
 * Replaces the children.
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
    const fragment = new DocumentFragment();
    /** @param {Child} child */
    const add = (child) =>
        Array.isArray(child) ? child.forEach(add) : child && fragment.append(child);
    add(children);
    element.replaceChildren(fragment);
    return element;
}

/**
 * @param {Child} label
 * @param {() => void} click
 * @param {Record<string, string | number | boolean | undefined>} attributes
 */
export function button(label, click, attributes = {}) {
    return el("button", { type: "button", click, ...attributes }, label);
}

/**
 * Notes where the keyboard is, and returns what puts it back once elements were built anew: on the
 * one with the same key, or else on the first control of the nearest section that is still there.
 */
export function noteFocus() {
    const focused = document.activeElement;
    const key = focused?.getAttribute("data-key");
    /** @type {string[]} */
    const sections = [];
    for (let above = focused?.parentElement; above; above = above.parentElement) {
        const label = above.getAttribute("aria-label");
        if (label) sections.push(`[aria-label="${CSS.escape(label)}"]:not([hidden])`);
    }
    return () => {
        if (!focused || focused === document.activeElement) return;
        const successor = [
            ...(key ? [`[data-key="${CSS.escape(key)}"]`] : []),
            ...sections.flatMap((section) => [
                `${section} .bars:last-child button`,
                `${section} button`,
            ]),
            '.panel [tabindex="0"]',
            '.toolbar [aria-current="true"]',
        ]
            .map((selector) => document.querySelector(selector))
            .find(Boolean);
        if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
    };
}

/** @typedef {[value: string, label: string][]} Choices */

/**
 * @param {string} name
 * @param {Choices} choices
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(name, choices, chosen, choose) {
    return el(
        "div",
        { class: "segments", role: "group", "aria-label": name },
        choices.map(([value, label]) =>
            button(label, () => choose(value), {
                "aria-pressed": value === chosen,
                "data-key": `${name} ${value}`,
            }),
        ),
    );
}

/**
 * @param {string} name
 * @param {Choices} choices
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function menu(name, choices, chosen, choose) {
    const options = choices.map(([value, label]) => el("option", { value }, label));
    const select = el("select", { "aria-label": name, "data-key": name }, options);
    select.value = chosen;
    select.addEventListener("change", () => choose(select.value));
    return select;
}

/** @param {string} title @param {Child} aside @param {Child[]} children */
export function card(title, aside, ...children) {
    return el(
        "section",
        { class: "card", "aria-label": title },
        el("h2", {}, title, aside && el("small", {}, aside)),
        children,
    );
}

/**
 * One that takes a whole row of the overview.
 * @param {Parameters<typeof card>} parts
 */
export function wideCard(...parts) {
    const element = card(...parts);
    element.classList.add("wide");
    return element;
}

/** @param {string} colour */
export function swatch(colour) {
    return el("i", { class: "swatch", style: { background: colour } });
}

/** @param {number} share from 0 to 1 */
export function percentOf(share) {
    return `${100 * Math.min(1, Math.abs(share) || 0)}%`;
}

/**
 * Sizes a canvas to its box in whole device pixels, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} height
 */
export function prepareCanvas(canvas, height) {
    canvas.style.height = `${height}px`;
    const width = canvas.clientWidth;
    const pixels = {
        width: Math.round(width * devicePixelRatio),
        height: Math.round(height * devicePixelRatio),
    };
    if (canvas.width !== pixels.width || canvas.height !== pixels.height)
        Object.assign(canvas, pixels);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width + 1, height + 1);
    context.textBaseline = "middle";
    context.textRendering = "optimizeSpeed"; // no ligatures, which would spell 0x1 as 0×1
    return { context, width };
}

/**
 * The first of the texts that fits, or else the start of the last.
 * @param {CanvasRenderingContext2D} context
 * @param {string[]} texts
 * @param {number} room
 */
export function fitText(context, texts, room) {
    const fits = (/** @type {string} */ text) =>
        text.length * 2 < room && context.measureText(text).width <= room;
    const whole = texts.find(fits);
    if (whole !== undefined) return whole;
    const last = texts[texts.length - 1];
    for (let length = Math.min(last.length, Math.floor(room / 5.5)); length > 2; length--)
        if (fits(`${last.slice(0, length)}…`)) return `${last.slice(0, length)}…`;
    return "";
}
