// The data that html.c and html_stacks.c write, and call trees that grow as they are seen.

/**
 * @typedef {object} StacksData
 * @property {number[]} stacks
 * @property {number[]} frames
 * @property {number[]} lines of each function in all its stacks, if `frames` had no room for them
 * @property {string[]} texts
 * @property {number} foldedBelow a share; 0 if nothing is folded
 *
 * @typedef {string | number | {percent: number} | null} Cell
 *
 * @typedef {object} TableData
 * @property {number} rowCount of which `rows` may have only the first
 * @property {[string, string][]} columns the key and the title
 * @property {Cell[][]} rows
 *
 * @typedef {object} MetricInfo a row of the table in metric.h
 * @property {boolean} isBytes else it counts blocks
 * @property {number} first of its pair: the bytes of some blocks, then their count
 * @property {number} last the same as `first` for a metric that stands alone
 * @property {string} column its key in tables
 * @property {string} title
 * @property {string} meaning
 *
 * @typedef {object} MetricData
 * @property {number} total
 * @property {string} subject
 * @property {[string, string][]} lines
 * @property {string[]} warnings
 * @property {TableData | null} [types]
 *
 * @typedef {object} KindData
 * @property {string} name
 * @property {Record<string, TableData | null>} tables
 * @property {[number, number]} peak its time and its bytes
 * @property {[number, number][]} timeline
 * @property {(MetricData | null)[]} metrics
 * @property {StacksData} down
 * @property {StacksData | null} up
 * @property {{names: [string, number[]][], isComplete: boolean} | null} totals of each function
 *
 * @typedef {object} ReportData
 * @property {string} version
 * @property {boolean} isDiff
 * @property {number} duration
 * @property {string} kind
 * @property {number} metric
 * @property {boolean} sizes
 * @property {boolean} types
 * @property {[string, number][]} marks
 * @property {MetricInfo[]} metricTable
 * @property {ScanData | null} scan
 * @property {KindData[]} kinds
 */

/** @type {MetricInfo[]} filled when the page opens; a metric is an index into it */
const METRICS = [];
const ROLES = ["function", "gap", "process", "type", "size"];

/**
 * @typedef {{bytes: number, count: number, value: number}} Amount `value` is one of the other two
 *
 * @param {number} metric
 * @param {(metric: number) => number} valueOf
 * @returns {Amount} the blocks that the metric is about
 */
function amountOf(metric, valueOf) {
    const {first, last} = METRICS[metric];
    const bytes = METRICS[first].isBytes ? valueOf(first) : 0;
    const count = METRICS[last].isBytes ? 0 : valueOf(last);
    return {bytes, count, value: METRICS[metric].isBytes ? bytes : count};
}

/** The stacks of one kind of memory. A piece is the blocks of one stack, size and type. */
class Stacks {
    /** @param {StacksData} source */
    constructor(source) {
        const data = source.stacks;
        this.data = data;
        this.texts = source.texts;
        this.lines = source.lines;
        this.foldedBelow = source.foldedBelow;
        // A frame's name, its key in a tree, is an index into the texts.
        this.frames = source.frames;
        this.roles = new Uint8Array(this.texts.length);
        this.modules = new Int32Array(this.texts.length).fill(-1);
        for (let at = 0; at < this.frames.length; at += 5) {
            const [name, module, role] = this.frames.slice(at, at + 3);
            this.roles[name] = role;
            this.modules[name] = [-1, module].includes(this.modules[name]) ? module : 0;
        }

        let callCount = 0;
        this.count = 0;
        this.eachStack((shared, more, at, pieces) => {
            callCount += shared + more;
            this.count += pieces;
        });
        this.calls = new Int32Array(callCount);
        // For each piece: where its calls are, how many, and where `data` has the rest of it.
        this.first = new Int32Array(this.count);
        this.depth = new Int32Array(this.count);
        this.place = new Int32Array(this.count);
        this.unpack();
    }

    /**
     * @param {(shared: number, more: number, at: number, pieces: number) => void} visit
     * @returns {void}
     */
    eachStack(visit) {
        for (let at = 0; at < this.data.length;) {
            const more = this.data[at + 1];
            const pieces = this.data[at + 2 + more];
            visit(this.data[at], more, at + 2, pieces);
            at += 3 + more + pieces * (2 + METRICS.length);
        }
    }

    /** @returns {void} */
    unpack() {
        let [before, first, piece] = [0, 0, 0];
        const [typeRole, sizeRole] = [ROLES.indexOf("type"), ROLES.indexOf("size")];
        this.eachStack((shared, more, at, pieces) => {
            this.calls.copyWithin(first, before, before + shared);
            for (let i = 0; i < more; i++) this.calls[first + shared + i] = 5 * this.data[at + i];
            for (let i = 0; i < pieces; i++, piece++) {
                this.first[piece] = first;
                this.depth[piece] = shared + more;
                this.place[piece] = at + more + 1 + i * (2 + METRICS.length);
                this.roles[this.size(piece)] = sizeRole;
                this.roles[this.type(piece)] = typeRole;
            }
            before = first;
            first += shared + more;
        });
    }

    /**
     * @param {number} piece
     * @returns {number} a text
     */
    size(piece) {
        return this.data[this.place[piece]];
    }

    /**
     * @param {number} piece
     * @returns {number} a text
     */
    type(piece) {
        return this.data[this.place[piece] + 1];
    }

    /**
     * @param {number} piece
     * @param {number} metric
     * @returns {number}
     */
    value(piece, metric) {
        return this.data[this.place[piece] + 2 + metric];
    }
}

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
     * @param {Uint8Array | null} wanted keeps the stacks that have one of these texts
     */
    constructor(stacks, reversed, shape, wanted) {
        this.stacks = stacks;
        this.reversed = reversed;
        this.shape = shape;
        this.leafCount = Number(shape.sizes) + Number(shape.types);
        this.weights = new Float64Array(stacks.count);
        const pieces = [];
        for (let piece = 0; piece < stacks.count; piece++) {
            this.weights[piece] = stacks.value(piece, shape.metric);
            if (!wanted || this.holds(piece, wanted)) pieces.push(piece);
        }
        if (shape.isDiff) this.netChanges();
        this.root = this.node(null, -1, pieces);
        this.whole = this.weights.reduce((sum, weight) => sum + weight, 0);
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
        return leaf === 0 && this.shape.types ? this.stacks.type(piece) : this.stacks.size(piece);
    }

    /**
     * @param {number} piece
     * @param {Uint8Array} texts
     * @returns {boolean}
     */
    holds(piece, texts) {
        for (let level = 0, key; (key = this.key(piece, level)) >= 0; level++) {
            if (texts[key]) return true;
        }
        return false;
    }

    /**
     * @param {Uint8Array} texts
     * @returns {number} the weight of the stacks that have one of them
     */
    weightWith(texts) {
        return this.weights.reduce(
            (sum, weight, piece) => (weight && this.holds(piece, texts) ? sum + weight : sum), 0);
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
        return {parent, key, depth: parent ? parent.depth + 1 : 0, pieces, weight, children: null};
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

    /**
     * @param {string[]} names
     * @returns {TreeNode} as far along these names as this tree goes
     */
    find(names) {
        let node = this.root;
        for (const name of names) {
            const next = this.children(node).find((child) => this.stacks.texts[child.key] === name);
            if (!next) break;
            node = next;
        }
        return node;
    }

    /**
     * @param {TreeNode} node
     * @returns {string[]} what `find` takes
     */
    names(node) {
        return this.path(node).slice(1).map(({key}) => this.stacks.texts[key]);
    }
}
