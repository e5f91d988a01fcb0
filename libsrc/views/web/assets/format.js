// Numbers as the terminal's views print them, and the making of elements.

/**
 * @param {number} number
 * @param {boolean} signed
 * @returns {string}
 */
function signOf(number, signed) {
    return number < 0 ? "-" : signed && number > 0 ? "+" : "";
}

/**
 * @param {number} count
 * @param {boolean} [signed]
 * @returns {string}
 */
function formatCount(count, signed = false) {
    return signOf(count, signed) + String(Math.abs(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} bytes
 * @param {boolean} [signed]
 * @returns {string}
 */
function formatSize(bytes, signed = false) {
    const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let size = Math.abs(bytes);
    let unit = 0;
    for (; size >= 1023.95 && unit + 1 < units.length; unit++) size /= 1024;
    return `${signOf(bytes, signed)}${size.toFixed(Number.isInteger(size) ? 0 : 1)} ${units[unit]}`;
}

/**
 * @param {number} count
 * @returns {string}
 */
function blocksWord(count) {
    return Math.abs(count) === 1 ? "block" : "blocks";
}

/**
 * @param {number} count
 * @param {boolean} signed
 * @returns {string}
 */
function formatBlocks(count, signed) {
    return `${formatCount(count, signed)} ${blocksWord(count)}`;
}

/**
 * @param {number} part
 * @param {number} whole
 * @param {boolean} [signed]
 * @returns {string}
 */
function formatShare(part, whole, signed = false) {
    return `${signOf(part, signed)}${(whole ? Math.abs((100 * part) / whole) : 0).toFixed(2)}%`;
}

/**
 * @param {number} ns
 * @returns {string}
 */
function formatDuration(ns) {
    const seconds = Math.floor(ns / 1e9);
    if (ns < 1e6) return ns ? `${Math.floor(ns / 1e3)} µs` : "0";
    if (ns < 999.5e6) return `${Number((ns / 1e6).toPrecision(3))} ms`;
    if (seconds < 120) return `${Number((ns / 1e9).toPrecision(3))} s`;
    const [large, small, units] = seconds < 3600 ?
        [Math.floor(seconds / 60), seconds % 60, ["min", "s"]] :
        [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, ["h", "min"]];
    return `${large} ${units[0]}` + (small ? ` ${small} ${units[1]}` : "");
}

/**
 * Strings become text, never markup. Nothing on the page is made any other way.
 * @param {string} tag with its classes, as in "td.number"
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
function make(tag, ...children) {
    const [name, ...classes] = tag.split(".");
    const element = document.createElement(name);
    element.className = classes.join(" ");
    element.append(...children);
    return element;
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string | number | boolean>} attributes
 * @returns {T}
 */
function withAttributes(element, attributes) {
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, String(value));
    return element;
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} id
 * @returns {HTMLInputElement}
 */
function inputById(id) {
    return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Gives an element a bar behind its text.
 * @param {HTMLElement} element
 * @param {number} share from -1 to 1
 * @returns {HTMLElement}
 */
function withBar(element, share) {
    element.classList.add("bar");
    element.classList.toggle("shrank", share < 0);
    element.style.setProperty("--share", `${Math.min(100, Math.abs(100 * share)) || 0}%`);
    return element;
}

/**
 * @param {Event} event
 * @param {string} selector
 * @returns {HTMLElement | null} the element of that kind where the event took place
 */
function eventElement(event, selector) {
    return event.target instanceof Element ? event.target.closest(selector) : null;
}

/**
 * @param {MouseEvent | null} event null hides the tooltip
 * @param {...(Node | string)} content
 * @returns {void}
 */
function showTooltip(event, ...content) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !event;
    if (!event) return;
    tooltip.replaceChildren(...content);
    const {clientWidth, clientHeight} = document.documentElement;
    const x = Math.min(event.clientX + 14, clientWidth - tooltip.offsetWidth - 8);
    const fits = event.clientY + 26 + tooltip.offsetHeight < clientHeight;
    const y = event.clientY + (fits ? 18 : -10 - tooltip.offsetHeight);
    tooltip.style.transform = `translate(${Math.max(0, x)}px, ${y}px)`;
}

/**
 * @template Key, Value
 * @param {Map<Key, Value>} cache keeps the few that were used last, since each may be large
 * @param {Key} key
 * @param {() => Value} create
 * @returns {Value}
 */
function cached(cache, key, create) {
    const value = cache.get(key) || create();
    cache.delete(key);
    cache.set(key, value);
    if (cache.size > 6) cache.delete(cache.keys().next().value);
    return value;
}

/**
 * @param {string} path
 * @returns {string}
 */
function fileName(path) {
    return path.slice(path.lastIndexOf("/") + 1);
}
