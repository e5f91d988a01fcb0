// What is known of the selected frame.

const DETAIL_ROWS = 8;
const DETAIL_LETTERS = 36; // on two lines

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 * @returns {string} its bytes, its blocks and its share
 */
function describeAmount(tree, node) {
    const {bytes, count} = tree.amount(node.pieces);
    const {isDiff} = tree.shape;
    const parts =
        [bytes ? `${formatCount(bytes, isDiff)} B` : "", count ? formatBlocks(count, isDiff) : ""];
    return `${parts.filter(Boolean).join(" in ") || "0"}, ${tree.share(tree.sum(node.pieces))}`;
}

/**
 * @param {MouseEvent} event
 * @param {Tree} tree
 * @param {TreeNode} node
 * @returns {void}
 */
function showFrameTooltip(event, tree, node) {
    showTooltip(event, make("b.code", fitName(tree.name(node), 600)),
                make("div", describeAmount(tree, node)), make("div.quiet", tree.module(node)));
}

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 * @param {KindData} kind
 * @returns {HTMLElement} every metric
 */
function makeMetricsTable(tree, node, kind) {
    const {isDiff, metric: chosen} = tree.shape;
    const cell = (/** @type {number} */ metric, /** @type {boolean} */ isBytes) => {
        const isKnown = kind.metrics[metric] && METRICS[metric].isBytes === isBytes;
        return make("td.number", isKnown ? formatCount(tree.sum(node.pieces, metric), isDiff) : "");
    };
    const rows = METRICS.flatMap(({title, first, last}, metric) => {
        if (metric !== first || !kind.metrics[metric]) return [];
        return make(METRICS[chosen].first === first ? "tr.chosen" : "tr", make("td", title),
                    cell(first, true), cell(last, false));
    });
    return make("table.metrics",
                make("tr", make("th"), make("th.number", "Bytes"), make("th.number", "Blocks")),
                ...rows);
}

/** @typedef {Amount & {name: string}} Part */

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 * @param {(piece: number) => number} keyOf -1 leaves a piece out
 * @param {(key: number) => string} nameOf
 * @returns {Part[]} how the node's amount divides
 */
function divide(tree, node, keyOf, nameOf) {
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (const piece of node.pieces) {
        const key = keyOf(piece);
        const group = groups.get(key);
        if (group)
            group.push(piece);
        else if (key >= 0)
            groups.set(key, [piece]);
    }
    return Array.from(groups, ([key, pieces]) => ({name: nameOf(key), ...tree.amount(pieces)}));
}

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 * @returns {Part[]} the lines from which its function allocates or calls
 */
function sourceLines(tree, node) {
    const {stacks, stacks: {frames, lines}} = tree;
    const parts = divide(tree, node, (piece) => {
        const frame = tree.frame(piece, node.depth - 1);
        return frames[frame + 3] ? frame : -1;
    }, (frame) => stacks.sourceLine(frames[frame + 3], frames[frame + 4]));
    for (let at = 0; at < lines.length; at += 3 + METRICS.length) {
        if (lines[at] !== node.key) continue;
        const amount = amountOf(tree.shape.metric, (metric) => lines[at + 3 + metric]);
        parts.push({name: stacks.sourceLine(lines[at + 1], lines[at + 2]), ...amount});
    }
    return parts;
}

/**
 * @param {string} title
 * @param {Part[]} all
 * @param {boolean} isDiff
 * @param {(name: string) => string} shorten
 * @returns {HTMLElement[]} the largest parts first; nothing if they would say nothing
 */
function makeBreakdown(title, all, isDiff, shorten = (name) => name) {
    const parts =
        all.filter(({value}) => value).sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
    if (parts.every(({name}) => /^(unknown type|any size|folded types)$/.test(name))) return [];
    const whole = parts.reduce((sum, {value}) => sum + Math.abs(value), 0);
    const rest = parts.splice(DETAIL_ROWS);
    const sum = (/** @type {keyof Amount} */ key) =>
        rest.reduce((total, part) => total + part[key], 0);
    if (rest.length) {
        const name = `${formatCount(rest.length)} more`;
        parts.push({name, bytes: sum("bytes"), count: sum("count"), value: sum("value")});
    }
    const shortNames = fitNames(parts.map(({name}) => shorten(name)), () => DETAIL_LETTERS);
    const rows = parts.map(({name, bytes, count, value}, row) => {
        const label = withAttributes(make("td.code.text", shortNames[row]), {title: name});
        // "3 ×" beside a type would be taken for its objects.
        const times =
            title === "Types" ? formatBlocks(count, isDiff) : `${formatCount(count, isDiff)} ×`;
        const blocks = make("td.number.quiet", count ? times : "");
        const size = make("td.number", bytes ? formatSize(bytes, isDiff) : "");
        return withBar(make("tr", label, blocks, size), value / whole);
    });
    const isPartial = all.some(({name, value}) => value && /^folded (sizes|types)$/.test(name));
    return [make("section", make("h3", title, isPartial ? ", each at least" : ""),
                 make("table.parts", ...rows))];
}

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 * @param {KindData} kind
 * @returns {void}
 */
function showDetails(tree, node, kind) {
    const {stacks, shape: {isDiff}} = tree;
    const label = (/** @type {number} */ text) => stacks.texts[text].slice(1, -1);
    const own = tree.sum(tree.own(node));
    const facts = [
        `${tree.share(tree.sum(node.pieces))} of ${isDiff ? "all change" : "the total"}`,
        own ? `${tree.format(own)} its own` : "", tree.module(node)
    ];
    const sizes = divide(tree, node, (piece) => stacks.size(piece, tree.shape.metric), label);
    const types = divide(tree, node, (piece) => stacks.type(piece), label);
    const lines = sourceLines(tree, node);
    const linesTitle = (offsetOf(tree.name(node)) ? "Calls, by address" : "Source lines") +
        (stacks.lines.length ? ", in all its stacks" : "");
    const noLines = make("section", make("h3", "Source lines"),
                         make("p.quiet", "The profile has none for this function."));
    const lacksLines = !lines.length && tree.role(node) === "function";
    byId("details").replaceChildren(
        make("h2.code", tree.name(node)), make("p.quiet", facts.filter(Boolean).join(" · ")),
        makeMetricsTable(tree, node, kind), ...makeBreakdown(linesTitle, lines, isDiff, fileName),
        ...makeBreakdown("Sizes", sizes, isDiff), ...makeBreakdown("Types", types, isDiff),
        lacksLines ? noLines : "");
    byId("view").classList.toggle("has-selection", node.parent !== null);
}
