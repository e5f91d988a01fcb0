// Call trees that grow as they are seen.

/**
 * @typedef {object} Shape
 * @property {number} metric
 * @property {boolean} inverted the allocator's caller comes first
 * @property {boolean} sizes
 * @property {boolean} types
 * @property {boolean} isDiff
 *
 * @typedef {object} TreeNode
 * @property {TreeNode | null} parent
 * @property {number} key a text; -1 for the root
 * @property {number} id a hash of the names that lead to it, and so the same in every tree
 * @property {number} depth
 * @property {number[]} pieces those that pass through; a child may share the array
 * @property {number} weight the metric without signs, so that in a diff changes do not cancel
 * @property {TreeNode[] | null} children null until they are asked for
 */

class Tree {
    /**
     * @param {Stacks} stacks
     * @param {boolean} reversed whether the stacks run the other way than the tree
     * @param {Shape} shape
     * @param {{of: Tree, pieces: number[]}} [part] makes it a part of a tree of the same shape
     */
    constructor(stacks, reversed, shape, part) {
        this.stacks = stacks;
        this.reversed = reversed;
        this.shape = shape;
        this.leafCount = Number(shape.sizes) + Number(shape.types);
        const pieces = part ? part.pieces : Array.from({length: stacks.count}, (_, piece) => piece);
        /** @type {Float64Array} */
        this.weights = part ?
            part.of.weights :
            Float64Array.from(pieces, (piece) => stacks.value(piece, shape.metric));
        if (shape.isDiff && !part) this.netChanges();
        this.root = this.node(null, -1, pieces);
        this.whole = this.weights.reduce((sum, weight) => sum + weight, 0);
    }

    /**
     * @param {number[]} pieces
     * @returns {Tree} of these alone; its shares are still of the whole
     */
    part(pieces) {
        return new Tree(this.stacks, this.reversed, this.shape, {of: this, pieces});
    }

    /**
     * Code that moved to another line has neither grown nor shrunk.
     * @returns {void}
     */
    netChanges() {
        /** @type {Map<number, number>} */
        const firstAlike = new Map();
        for (let piece = 0; piece < this.stacks.count; piece++) {
            let [low, high] = [1, 1];
            for (let level = 0, key; (key = this.key(piece, level)) >= 0; level++) {
                low = Math.imul(low ^ (low >>> 15) ^ key, 0x9e3779b1);
                high = Math.imul(high ^ (high >>> 13), 0x85ebca6b) + key;
            }
            const hash = (high >>> 11) * 2 ** 32 + (low >>> 0);
            const first = firstAlike.get(hash);
            if (first === undefined) {
                firstAlike.set(hash, piece);
            } else {
                this.weights[first] += this.weights[piece];
                this.weights[piece] = 0;
            }
        }
        this.weights = this.weights.map(Math.abs);
    }

    /**
     * @param {number} piece
     * @param {number} level 0 is just below the root
     * @returns {number} where the stacks' `frames` have it; -1 for a size or a type, or past the
     *     end
     */
    frame(piece, level) {
        const {calls, first, depth} = this.stacks;
        const call = this.shape.inverted ? level - this.leafCount : level;
        if (call < 0 || call >= depth[piece]) return -1;
        return calls[first[piece] + (this.reversed ? depth[piece] - 1 - call : call)];
    }

    /**
     * @param {number} piece
     * @param {number} level
     * @returns {number} a text, or -1 past the end
     */
    key(piece, level) {
        const frame = this.frame(piece, level);
        if (frame >= 0) return this.stacks.frames[frame];
        const leaf = this.shape.inverted ? level : level - this.stacks.depth[piece];
        if (leaf >= this.leafCount) return -1;
        return leaf === 0 && this.shape.types ? this.stacks.type(piece) :
                                                this.stacks.size(piece, this.shape.metric);
    }

    /**
     * @param {TreeNode | null} parent
     * @param {number} key
     * @param {number[]} pieces
     * @returns {TreeNode}
     */
    node(parent, key, pieces) {
        let weight = 0;
        for (const piece of pieces) weight += this.weights[piece];
        const id = parent ? (Math.imul(parent.id, 0x9e3779b1) + this.stacks.hashes[key]) >>> 0 : 1;
        return {
            parent,
            key,
            id,
            depth: parent ? parent.depth + 1 : 0,
            pieces,
            weight,
            children: null
        };
    }

    /**
     * @param {TreeNode} node
     * @returns {TreeNode[]} the heaviest first; none without weight
     */
    children(node) {
        if (node.children) return node.children;
        /** @type {Map<number, number[]>} */
        const groups = new Map();
        let [lastKey, group] = [-2, /** @type {number[]} */ ([])];
        for (const piece of node.pieces) {
            const key = this.key(piece, node.depth);
            if (key !== lastKey) groups.set((lastKey = key), (group = groups.get(key) || []));
            group.push(piece);
        }
        groups.delete(-1);
        const {texts} = this.stacks;
        node.children =
            Array
                .from(groups,
                      ([key, pieces]) => this.node(
                          node, key, pieces.length === node.pieces.length ? node.pieces : pieces))
                .filter((child) => child.weight > 0)
                .sort((a, b) => b.weight - a.weight || (texts[a.key] < texts[b.key] ? -1 : 1));
        return node.children;
    }

    /**
     * @param {number[]} pieces
     * @param {number} [metric]
     * @returns {number}
     */
    sum(pieces, metric = this.shape.metric) {
        let sum = 0;
        for (const piece of pieces) sum += this.stacks.value(piece, metric);
        return sum;
    }

    /**
     * @param {number[]} pieces
     * @returns {Amount}
     */
    amount(pieces) {
        return amountOf(this.shape.metric, (metric) => this.sum(pieces, metric));
    }

    /**
     * @param {TreeNode} node
     * @returns {number[]} the pieces that its function allocated itself
     */
    own(node) {
        const {depth} = this.stacks;
        if (this.shape.inverted) return node.depth === this.leafCount + 1 ? node.pieces : [];
        return node.pieces.filter((piece) => depth[piece] === node.depth);
    }

    /**
     * @param {number} value of the metric
     * @returns {string}
     */
    format(value) {
        const {metric, isDiff} = this.shape;
        return (METRICS[metric].isBytes ? formatSize : formatCount)(value, isDiff);
    }

    /**
     * @param {number} value of the metric
     * @returns {string}
     */
    share(value) {
        return formatShare(value, this.whole, this.shape.isDiff);
    }

    /**
     * @param {TreeNode} node
     * @returns {string}
     */
    role(node) {
        return node.parent ? ROLES[this.stacks.roles[node.key]] : "gap";
    }

    /**
     * @param {TreeNode} node
     * @returns {string}
     */
    module(node) {
        return this.stacks.texts[this.stacks.modules[node.key]] || "";
    }

    /**
     * @param {TreeNode} node
     * @returns {string}
     */
    name(node) {
        const name = node.parent ? this.stacks.texts[node.key] : "all";
        const count = this.role(node) === "size" ? this.amount(node.pieces).count : 0;
        return count ? `[${formatCount(count, this.shape.isDiff)} × ${name.slice(1)}` : name;
    }

    /**
     * @param {TreeNode} node
     * @returns {TreeNode[]} from the root to the node
     */
    path(node) {
        const path = [];
        for (let at = /** @type {TreeNode | null} */ (node); at; at = at.parent) path.push(at);
        return path.reverse();
    }
}
