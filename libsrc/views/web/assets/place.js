// A place names a frame in a way that outlasts its tree: the hashes of the names that lead to it,
// as in "1k2j.9fz", after a "-" if the tree was inverted. The root's place is empty.

/**
 * @param {Tree} tree
 * @param {TreeNode} node
 * @returns {string}
 */
function placeOf(tree, node) {
    const names = tree.path(node).slice(1).map(({key}) => tree.stacks.hashes[key].toString(36));
    return (tree.shape.inverted && node.parent ? "-" : "") + names.join(".");
}

/**
 * @param {Tree} tree
 * @param {number[]} hashes
 * @returns {TreeNode | undefined}
 */
function followPath(tree, hashes) {
    /** @type {TreeNode | undefined} */
    let node = tree.root;
    for (const hash of hashes)
        node = node && tree.children(node).find(({key}) => tree.stacks.hashes[key] === hash);
    return node;
}

/**
 * @param {Tree} tree
 * @param {number[]} hashes
 * @returns {TreeNode} the last of these names that the tree has, in the stack most like theirs
 */
function nearestFrame(tree, hashes) {
    const order = new Map(hashes.map((hash, at) => [hash, at + 1]));
    const ranks = tree.stacks.hashes.map((hash) => order.get(hash) || 0);
    let best = {rank: 0, shared: 0, weight: 0, piece: 0, depth: 0};
    for (const piece of tree.root.pieces) {
        const weight = tree.weights[piece];
        let [rank, shared, depth] = [0, 0, 0];
        for (let level = 0, key; weight && (key = tree.key(piece, level)) >= 0; level++) {
            if (ranks[key]) shared++;
            if (ranks[key] > rank) [rank, depth] = [ranks[key], level + 1];
        }
        if ((rank - best.rank || shared - best.shared || weight - best.weight) > 0)
            best = {rank, shared, weight, piece, depth};
    }
    const path = Array.from({length: best.depth},
                            (_, level) => tree.stacks.hashes[tree.key(best.piece, level)]);
    return followPath(tree, path) || tree.root;
}

/**
 * @param {Tree} tree
 * @param {string} place
 * @returns {TreeNode} the frame itself if the tree has it, or else the nearest thing
 */
function frameAt(tree, place) {
    const hashes = (place.match(/[0-9a-z]+/g) || []).map((hash) => parseInt(hash, 36));
    const runsAlike = !place || place.startsWith("-") === tree.shape.inverted;
    return (runsAlike && followPath(tree, hashes)) || nearestFrame(tree, hashes);
}

/**
 * A zoom is on one frame, or on a run of siblings: the place of the first, "*" and their number.
 * @param {Tree} tree
 * @param {TreeNode[]} nodes
 * @returns {string}
 */
function zoomOf(tree, nodes) {
    return placeOf(tree, nodes[0]) + (nodes.length > 1 ? `*${nodes.length}` : "");
}

/**
 * @param {Tree} tree
 * @param {string} zoom
 * @returns {TreeNode[]} at least one
 */
function framesAt(tree, zoom) {
    const [place, count] = zoom.split("*");
    const first = frameAt(tree, place);
    const siblings = first.parent ? tree.children(first.parent) : [first];
    return siblings.slice(siblings.indexOf(first)).slice(0, Math.max(1, Number(count) || 1));
}
