// Where the matches of a search are in a tree, and how much they weigh.

/** Enter goes through so many of the largest matches. */
const MAX_MATCHES = 1000;

class Search {
    /**
     * @param {Tree} tree the whole of it; the methods take nodes of its parts too
     * @param {string} query
     * @param {KindData["totals"]} totals
     */
    constructor(tree, query, totals) {
        const {texts, roles, count} = tree.stacks;
        const isShown = (/** @type {number} */ at) => roles[at] >= 0 &&
            !texts[at].startsWith("[folded") && (ROLES[roles[at]] !== "size" || tree.shape.sizes) &&
            (ROLES[roles[at]] !== "type" || tree.shape.types);
        const allNames = totals ? totals.names : [];
        const matcher = nameMatcher(
            query, [...texts.filter((_, at) => isShown(at)), ...allNames.map(([name]) => name)]);
        this.tree = tree;
        this.query = query;
        this.isComplete = !totals || totals.isComplete;
        this.matches = Uint8Array.from(texts, (text, at) => Number(isShown(at) && matcher(text)));
        /** On a folded page, every function that matches, with its metrics. */
        this.totals = totals && allNames.filter(([name]) => matcher(name));
        /** For each piece, the depth of its last match, or 0. */
        this.lastMatch = new Int32Array(count);
        for (let piece = 0; piece < count; piece++) {
            for (let level = 0, key; (key = tree.key(piece, level)) >= 0; level++) {
                if (this.matches[key]) this.lastMatch[piece] = level + 1;
            }
        }
        /** The stacks that have a match. */
        this.found = tree.part(tree.root.pieces.filter((piece) => this.lastMatch[piece]));
    }

    /**
     * @param {TreeNode} node
     * @returns {boolean}
     */
    isMatch(node) {
        return this.matches[node.key] === 1;
    }

    /**
     * @param {TreeNode} node
     * @returns {boolean} whether it matches, or anything below it does
     */
    leadsToMatch({pieces, depth}) {
        return pieces.some((piece) => this.lastMatch[piece] >= depth && this.tree.weights[piece]);
    }

    /**
     * @param {number} most
     * @returns {TreeNode[]} the nodes of `found` that match, the heaviest first
     */
    largest(most) {
        const matches = [];
        const waiting = [this.found.root]; // the heaviest last
        for (let node; matches.length < most && (node = waiting.pop());) {
            if (this.isMatch(node)) matches.push(node);
            const children = this.found.children(node).filter((child) => this.leadsToMatch(child));
            // An only child that has all the weight is the heaviest still.
            const staysSorted = !children.length || children[0].weight === node.weight;
            waiting.push(...children.slice(0, most).reverse());
            // Each of those that wait leads to a match, so the lightest would never be reached.
            if (!staysSorted)
                waiting.sort((a, b) => a.weight - b.weight).splice(0, waiting.length - 4 * most);
        }
        return matches;
    }

    /** @returns {string} of the whole */
    share() {
        const {whole, shape, leafCount} = this.tree;
        const shown = this.found.root.weight;
        if (!this.totals || !whole) return formatShare(shown, whole);
        // The totals have neither sizes nor types, and in a diff their changes have cancelled.
        if (shape.isDiff) return describeMatches(shown, [], false, whole);
        const totals = this.totals.map(([, values]) => values[shape.metric]);
        return describeMatches(shown, totals, this.isComplete && !leafCount, whole);
    }

    /** @returns {string} why nothing is marked; empty if something is */
    excuse() {
        if (this.found.root.weight) return "";
        const {metric} = this.tree.shape;
        const folded = (this.totals || []).filter(([, values]) => values[metric]);
        if (!folded.length) return "No stack matches.";
        const list = folded.slice(0, 3).map(
            ([name, values]) => `${fitName(name, 60)} (${this.tree.format(values[metric])})`);
        const more = folded.length > list.length ? " and more" : "";
        return `Every match is under [folded]: ${list.join(", ")}${more}. ` +
            "To see their stacks, export again with --focus.";
    }
}
