// What each stack held at each moment, from the data that html_history.c writes.

/**
 * @typedef {object} HistoryData
 * @property {number[]} times of the moments
 * @property {[string, string, number, number][]} frames the name, the module, the role, and 1 for
 *     the program's own code
 * @property {[number[], number[]][]} stacks its frames, and its steps: for each moment with a
 *     change, the moment's index, and how many more bytes and blocks it holds
 * @property {number[]} folded the steps of the stacks that the page has no room for
 *
 * @typedef {{name: string, bytes: number[]}} Owner a part of the program, and its bytes by moment
 */

const MAX_OWNERS = 6;
const LEAST_OWNER_SHARE = 0.02;

/**
 * @param {TreeNode} node
 * @param {(node: TreeNode) => TreeNode[]} largeChildren
 * @returns {TreeNode[]} the node, and the frames below it for as long as one has nearly all
 */
function mainLine(node, largeChildren) {
    const children = largeChildren(node);
    const goesOn = children.length === 1 && children[0].weight > 0.8 * node.weight;
    return [node, ...(goesOn ? mainLine(children[0], largeChildren) : [])];
}

/**
 * Splits the heaviest part of the tree where it forks, for as long as there is room.
 * @param {Tree} tree
 * @returns {TreeNode[][]} the main line of each part, the heaviest first
 */
function largestParts(tree) {
    const largeChildren = (/** @type {TreeNode} */ node) =>
        tree.children(node).filter(({weight}) => weight >= LEAST_OWNER_SHARE * tree.whole);
    const [open, parts] = [[tree.root], /** @type {TreeNode[][]} */ ([])];
    for (let node; (node = open.sort((a, b) => a.weight - b.weight).pop());) {
        const line = mainLine(node, largeChildren);
        const room = MAX_OWNERS - parts.length - open.length;
        const forks = largeChildren(line[line.length - 1]).slice(0, room);
        const covered = forks.reduce((sum, {weight}) => sum + weight, 0);
        if (forks.length > 1 && (covered > 0.7 * node.weight || !node.parent))
            open.push(...forks);
        else
            parts.push(line);
    }
    return parts.sort((a, b) => b[0].weight - a[0].weight);
}

class Moments {
    /**
     * @param {KindData} kind
     * @param {HistoryData} data
     */
    constructor(kind, data) {
        this.kind = kind;
        this.times = data.times;
        /** @type {[string, string, number, number][]} */
        this.frames = [...data.frames, ["[folded]", "", ROLES.indexOf("gap"), 0]];
        /** @type {[number[], number[]][]} */
        this.stacks = [...data.stacks, [[data.frames.length], data.folded]];
        this.owners = this.findOwners();
    }

    /**
     * @param {number} time
     * @returns {number} the moment that is nearest to it
     */
    near(time) {
        const distances = this.times.map((each) => Math.abs(each - time));
        return Math.max(0, distances.indexOf(Math.min(...distances)));
    }

    /**
     * @param {number[]} steps
     * @param {number} field 1 for bytes, 2 for blocks
     * @returns {number[]} what is held at each moment
     */
    held(steps, field) {
        let [at, sum] = [0, 0];
        return this.times.map((_, moment) => {
            for (; steps[at] === moment; at += 3) sum += steps[at + field];
            return sum;
        });
    }

    /**
     * @param {number[][]} amounts for each stack, its live bytes and blocks
     * @returns {StacksData} with one piece for each stack
     */
    stacksData(amounts) {
        /** @type {Map<string, number>} */
        const texts = new Map([["", 0]]);
        const text = (/** @type {string} */ name) => {
            if (!texts.has(name)) texts.set(name, texts.size);
            return Number(texts.get(name));
        };
        const leaves = [text("[all sizes]"), text("[all types]")];
        const stacks = this.stacks.flatMap(
            ([frames], stack) => [0, frames.length, ...frames, 1, ...leaves,
                                  ...METRICS.map((_, metric) => amounts[stack][metric] || 0)]);
        const frames = this.frames.flatMap(
            ([name, module, role, isOwn]) => [text(name), text(module), role, 0, 0, isOwn]);
        return {stacks, frames, lines: [], texts: Array.from(texts.keys()), foldedBelow: 0};
    }

    /** @returns {Owner[]} the largest, and last of all the rest */
    findOwners() {
        const held = this.stacks.map(([, steps]) => this.held(steps, 1));
        const stacks =
            new Stacks(this.stacksData(held.map((bytes) => [Math.max(...bytes)])), false);
        const shape = {metric: 0, inverted: false, sizes: false, types: false, isDiff: false};
        const tree = new Tree(stacks, false, shape);
        const parts = tree.whole ? largestParts(tree) : [];
        const sum = (/** @type {number[]} */ pieces) =>
            this.times.map((_, at) => pieces.reduce((all, piece) => all + held[piece][at], 0));
        const owners = parts.map((line) => {
            // A function that several parts call, as a wrapper of malloc, would not tell them
            // apart.
            const isOwn = (/** @type {TreeNode} */ {key}) =>
                !parts.some((other) => other !== line && other.some((node) => node.key === key));
            const shared = line.findIndex((node) => !isOwn(node));
            const names = (shared < 0 ? line : line.slice(0, Math.max(1, shared)))
                              .map((node) => tree.name(node))
                              .reverse();
            return {
                name: names.find((name) => !name.includes("+0x")) || names[0],
                bytes: sum(line[0].pieces)
            };
        });
        const owned = new Set(parts.flatMap((line) => line[0].pieces));
        return [
            ...owners,
            {name: "the rest", bytes: sum(tree.root.pieces.filter((piece) => !owned.has(piece)))}
        ];
    }

    /**
     * @param {number} moment
     * @returns {KindData} with the live metrics of that moment, which come first, and no others
     */
    kindAt(moment) {
        const amounts =
            this.stacks.map(([, steps]) => [1, 2].map((field) => this.held(steps, field)[moment]));
        const time = formatDuration(this.times[moment]);
        const metrics =
            this.kind.metrics.map((data, metric) => data && METRICS[metric].first === 0 ? {
                total: amounts.reduce((sum, amount) => sum + amount[metric], 0),
                subject: `${data.subject.replace(/ at .*/, "")} at ${time}`,
                lines: data.lines.filter(([label]) => label !== "Live"),
                warnings: data.warnings,
            } :
                                                                                          null);
        return {
            ...this.kind,
            moment,
            metrics,
            tables: {},
            down: this.stacksData(amounts),
            up: null,
            isTrimmed: true,
            totals: null
        };
    }
}
