// What is known of the selected frame.

const DETAIL_ROWS = 8;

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
 * @param {Tree} tree
 * @param {TreeNode} node
 * @param {KindData} kind
 * @returns {HTMLElement} every metric
 */
function makeMetricsTable(tree, node, kind) {
    const {isDiff, metric: chosen} = tree.shape;
    const rows = MEASURES.flatMap((title, measure) => {
        const [metric, isTemporary] = [2 * measure, 2 * measure === TEMPORARY];
        const count = isTemporary ? metric : metric + 1;
        if (!kind.metrics[metric]) return [];
        return make(
            chosen >> 1 === measure ? "tr.chosen" : "tr", make("td", title),
            make("td.number",
                 isTemporary ? "" : formatCount(tree.sum(node.pieces, metric), isDiff)),
            make("td.number",
                 kind.metrics[count] ? formatCount(tree.sum(node.pieces, count), isDiff) : ""));
    });
    return make("table.metrics",
                make("tr", make("th"), make("th.number", "Bytes"), make("th.number", "Blocks")),
                ...rows);
}

/**
 * How the node's amount divides, the largest parts first.
 * @param {string} title
 * @param {Tree} tree
 * @param {TreeNode} node
 * @param {(piece: number) => number} keyOf -1 leaves a piece out
 * @param {(key: number) => string} nameOf
 * @returns {HTMLElement[]}
 */
function makeBreakdown(title, tree, node, keyOf, nameOf) {
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (const piece of node.pieces) {
        const key = tree.stacks.value(piece, tree.shape.metric) ? keyOf(piece) : -1;
        const group = groups.get(key);
        if (group)
            group.push(piece);
        else if (key >= 0)
            groups.set(key, [piece]);
    }
    const parts = Array.from(groups, ([key, pieces]) => ({key, pieces, value: tree.sum(pieces)}))
                      .filter(({value}) => value)
                      .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
    if (parts.every(({key}) => /^(unknown type|any size|other types)$/.test(nameOf(key))))
        return [];
    const rows = parts.slice(0, DETAIL_ROWS).map(({key, pieces}) => ({name: nameOf(key), pieces}));
    const rest = parts.slice(DETAIL_ROWS);
    if (rest.length)
        rows.push({
            name: `${formatCount(rest.length)} more`,
            pieces: rest.flatMap((part) => part.pieces)
        });
    const {isDiff} = tree.shape;
    return [
        make("h3", title), make("table.parts", ...rows.map(({name, pieces}) => {
            const {bytes, count} = tree.amount(pieces);
            const short = title === "Source lines" ? name.slice(name.lastIndexOf("/") + 1) :
                                                     fitName(name, 26);
            return withBar(
                make("tr", withAttributes(make("td.code.text", short), {title: name}),
                     make("td.number.quiet", count ? `${formatCount(count, isDiff)} ×` : ""),
                     make("td.number", bytes ? formatSize(bytes, isDiff) : "")),
                tree.sum(pieces) / node.weight);
        }))
    ];
}

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 * @param {KindData} kind
 * @returns {void}
 */
function showDetails(tree, node, kind) {
    const {stacks} = tree;
    const {frames, texts} = stacks;
    const label = (/** @type {number} */ text) => texts[text].slice(1, -1);
    const lineOf = (/** @type {number} */ piece) => {
        const frame = node.parent ? tree.frame(piece, node.depth - 1) : -1;
        return frame >= 0 && frames[frame + 3] ? frame : -1;
    };
    const own = tree.sum(tree.own(node));
    const facts = [
        `${tree.share(tree.sum(node.pieces))} of ${tree.shape.isDiff ? "all change" : "the total"}`,
        own ? `${tree.format(own)} its own` : "", tree.module(node)
    ];
    const lines = makeBreakdown("Source lines", tree, node, lineOf,
                                (frame) => `${texts[frames[frame + 3]]}:${frames[frame + 4]}`);
    if (!lines.length && node.weight && tree.role(node) === "function") {
        lines.push(make("h3", "Source lines"),
                   make("p.quiet", "None: this code has no debug information."));
    }
    byId("details").replaceChildren(
        make("h2.code", tree.name(node)), make("p.quiet", facts.filter(Boolean).join(" · ")),
        makeMetricsTable(tree, node, kind),
        ...makeBreakdown("Sizes", tree, node, (piece) => stacks.size(piece), label),
        ...makeBreakdown("Types", tree, node, (piece) => stacks.type(piece), label), ...lines);
}
