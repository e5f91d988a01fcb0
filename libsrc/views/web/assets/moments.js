// What each stack held at each moment, from the data that html_history.c writes.

/**
 * @typedef {object} HistoryData
 * @property {number[]} times of the moments
 * @property {number[]} totals the bytes at each, with the stacks that a filter has left out
 * @property {[string, string, number, number][]} frames the name, the module, the role, and 1 for
 *     the program's own code
 * @property {[number[], number[], number][]} stacks its frames; its steps: for each moment with a
 *     change, the moment's index, and how many more bytes and blocks it holds; its bytes at the
 * peak
 * @property {number[]} folded the steps of the stacks that the page has no room for
 * @property {number} foldedPeak their bytes at the peak
 *
 * @typedef {{name: string, bytes: number[], peak: number}} Owner a part of the program, and its
 *     bytes by moment and at the peak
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

/**
 * @param {number[]} numbers
 * @returns {number}
 */
function sumOf(numbers) {
    return numbers.reduce((sum, number) => sum + number, 0);
}

/**
 * Divides a total that lies between two readings of its parts. Each part keeps what it has in both,
 * and the remainder goes to those that changed.
 * @param {number} total
 * @param {number[]} before
 * @param {number[]} after
 * @param {number} way how far it is from the one to the other, from 0 to 1
 * @returns {number[]} never more than the total together
 */
function divideTotal(total, before, after, way) {
    const kept = before.map((bytes, part) => Math.min(bytes, after[part]));
    const changed = before.map((bytes, part) => bytes + way * (after[part] - bytes) - kept[part]);
    const [allKept, allChanged] = [sumOf(kept), sumOf(changed)];
    if (total < allKept) return kept.map((bytes) => bytes * total / allKept);
    return kept.map((bytes, part) =>
                        bytes + (allChanged && (total - allKept) * changed[part] / allChanged));
}

class Moments {
    /**
     * @param {KindData} kind
     * @param {HistoryData} data
     */
    constructor(kind, data) {
        this.kind = kind;
        this.times = data.times;
        this.totals = data.totals;
        /** @type {[string, string, number, number][]} */
        this.frames = [...data.frames, ["[folded]", "", ROLES.indexOf("gap"), 0]];
        /** @type {[number[], number[], number][]} */
        this.stacks = [...data.stacks, [[data.frames.length], data.folded, data.foldedPeak]];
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
        const peaks = this.stacks.map(([, , peak]) => peak);
        const most = held.map((bytes, stack) => [Math.max(peaks[stack], ...bytes)]);
        const stacks = new Stacks(this.stacksData(most), false);
        const shape = {metric: 0, inverted: false, sizes: false, types: false, isDiff: false};
        const tree = new Tree(stacks, false, shape);
        const parts = tree.whole ? largestParts(tree) : [];
        const owner = (/** @type {string} */ name, /** @type {number[]} */ pieces) => ({
            name,
            bytes: this.times.map((_, at) => sumOf(pieces.map((piece) => held[piece][at]))),
            peak: sumOf(pieces.map((piece) => peaks[piece])),
        });
        const owners = parts.map((line) => {
            // A function that several parts call, as a wrapper of malloc, would not tell them
            // apart.
            const isOwn = (/** @type {TreeNode} */ {key}) =>
                !parts.some((other) => other !== line && other.some((node) => node.key === key));
            const shared = line.findIndex((node) => !isOwn(node));
            const names = (shared < 0 ? line : line.slice(0, Math.max(1, shared)))
                              .map((node) => tree.name(node))
                              .reverse();
            return owner(names.find((name) => !name.includes("+0x")) || names[0], line[0].pieces);
        });
        const owned = new Set(parts.flatMap((line) => line[0].pieces));
        return [
            ...owners, owner("the rest", tree.root.pieces.filter((piece) => !owned.has(piece)))
        ];
    }

    /**
     * The total is read far more often than the stacks, so the owners are fitted under it.
     * @param {[number, number][]} points times and totals
     * @returns {number[][]} for each point, the bytes of each owner
     */
    ownersAt(points) {
        const {owners, kind: {peak}} = this;
        // The last part is what the filters have left out.
        const reading = (/** @type {number} */ time, /** @type {number} */ total,
                         /** @type {number[]} */ parts) =>
            ({time, parts: [...parts, Math.max(0, total - sumOf(parts))]});
        const known = [
            reading(0, 0, owners.map(() => 0)),
            ...this.times.map(
                (time, at) => reading(time, this.totals[at], owners.map(({bytes}) => bytes[at]))),
            ...(peak[1] ? [reading(peak[0], peak[1], owners.map((owner) => owner.peak))] : []),
        ].sort((a, b) => a.time - b.time);
        return points.map(([time, total]) => {
            const next = known.findIndex((each) => each.time > time);
            const [before, after] = next < 0 ? [known[known.length - 1], known[known.length - 1]] :
                                               [known[next - 1], known[next]];
            const way = next < 0 ? 0 : (time - before.time) / (after.time - before.time);
            return divideTotal(total, before.parts, after.parts, way).slice(0, -1);
        });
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
