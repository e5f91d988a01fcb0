// The section on a scan: why the process is so large, the parts of its size, and the holders.

/**
 * @typedef {{name: string, meaning: string, bytes: number, swapped: number}} PartData
 * @typedef {{name: string, bytes: number, free: number, releasable: number}} RegionData
 * @typedef {{name: string, bytes: number, blocks: number, children: HolderData[]}} HolderData
 * @typedef {object} ScanData
 * @property {string} cause
 * @property {string} next
 * @property {string} command to try next, or empty
 * @property {PartData[]} parts
 * @property {RegionData[]} arenas
 * @property {RegionData[]} files
 * @property {HolderData[]} holders
 */

/**
 * @param {{bytes: number}[]} rows
 * @returns {number} what their shares are shares of
 */
function sumOfSizes(rows) {
    return rows.reduce((sum, {bytes}) => sum + Math.abs(bytes), 0);
}

/**
 * @param {string[]} titles
 * @param {[string, ...number[]][]} rows a name and sizes; the first size gets a bar
 * @param {number} whole
 * @param {boolean} isDiff
 * @returns {HTMLElement}
 */
function makeSizeTable(titles, rows, whole, isDiff) {
    const head = titles.map((title, at) => make(at ? "th.number" : "th", title));
    const body = rows.map(
        ([name, ...sizes]) => make(
            "tr", withAttributes(withBar(make("td.text", name), sizes[0] / whole), {title: name}),
            ...sizes.map((size) => make("td.number", size ? formatSize(size, isDiff) : "-"))));
    return make("table.parts", make("thead", make("tr", ...head)), make("tbody", ...body));
}

/**
 * @param {ScanData} scan
 * @param {boolean} isDiff
 * @returns {HTMLElement}
 */
function makeParts(scan, isDiff) {
    const whole = sumOfSizes(scan.parts);
    const parts = scan.parts.slice().sort((a, b) => Math.abs(b.bytes) - Math.abs(a.bytes));
    return make(
        "div",
        makeSizeTable(
            ["Part", "Resident", "Swapped"],
            parts.map((part) => [`${part.name}: ${part.meaning}`, part.bytes, part.swapped]), whole,
            isDiff),
        make(
            "details", make("summary.title", "Arenas and files"),
            makeSizeTable(["Arena", "Resident", "Free", "Releasable"],
                          scan.arenas.map((row) => [row.name, row.bytes, row.free, row.releasable]),
                          whole, isDiff),
            makeSizeTable(["File", "Resident"], scan.files.map((row) => [row.name, row.bytes]),
                          whole, isDiff)));
}

/**
 * A holder with a tenth of the heap is open at first.
 * @param {HolderData} holder
 * @param {number} whole
 * @param {boolean} isDiff
 * @returns {HTMLElement}
 */
function makeHolder(holder, whole, isDiff) {
    const {name, bytes, blocks, children} = holder;
    const row = withBar(make(children.length ? "summary.holder" : "div.holder",
                             withAttributes(make("span.code", name), {title: name}),
                             make("span.number", formatSize(bytes, isDiff)),
                             make("span.number.quiet", formatBlocks(blocks, isDiff))),
                        bytes / whole);
    if (!children.length) return row;
    const branch = make("details", row,
                        make("div", ...children.map((child) => makeHolder(child, whole, isDiff))));
    branch.toggleAttribute("open", Math.abs(bytes) >= whole / 10);
    return branch;
}

/**
 * @param {ScanData | null} scan
 * @param {boolean} isDiff
 * @returns {void}
 */
function showScan(scan, isDiff) {
    if (!scan) return;
    const whole = sumOfSizes(scan.holders);
    const holders =
        make("div.holders", make("h3", "Holders: what would be unreachable without each"),
             ...scan.holders.map((holder) => makeHolder(holder, whole, isDiff)));
    byId("scan").append(
        make("p", make("b", "Cause: "), scan.cause),
        make("p", make("b", "Next: "), scan.next, " ", make("span.code", scan.command)),
        makeParts(scan, isDiff), holders);
    byId("scan").hidden = false;
}
