// The flame graph and the two trees, and the user's place in them. They share one selection.

/** What Esc returns to. `zoom` and `open` have a twin for the inverted tree. */
const NO_PLACE = {
    search: "",
    select: "",
    zoom: "",
    zoomUp: "",
    open: "",
    openUp: ""
};

class Explorer {
    /**
     * @param {Trimmer} trimmer
     * @param {KindData} kind
     * @param {number} metric
     */
    constructor(trimmer, kind, metric) {
        this.trimmer = trimmer;
        this.report = trimmer.report;
        this.address = trimmer.address;
        this.kind = kind;
        this.metric = metric;
        /** @type {Map<string, Tree>} */
        this.trees = new Map();
        /** @type {Search | null} */
        this.search = null;

        const tree = this.tree(false);
        this.selected = tree.root;
        this.flame = new Flame(byId("flame"), (owner, node) => this.select(owner, node, {}),
                               (owner, nodes) => this.zoom(owner, nodes), tree);
        this.down = new TreeTable(byId("down"),
                                  (owner, node, open) => this.select(owner, node, {open}), tree);
        this.up = new TreeTable(byId("up"),
                                (owner, node, openUp) => this.select(owner, node, {openUp}), tree);
    }

    /** @returns {boolean} */
    isInverted() {
        const {tab, invert} = this.address.state;
        return tab === "flame" ? invert !== "" : tab === "up";
    }

    /**
     * @param {boolean} inverted
     * @returns {Tree} of the chosen kind and metric
     */
    tree(inverted) {
        const {kind, metric, trimmer, report: {isDiff}, address: {state}} = this;
        const [sizes, types] = [state.sizes !== "", state.types !== ""];
        const shape = {metric, inverted, isDiff, sizes, types};
        return cached(this.trees, trimmer.key(kind, inverted) + JSON.stringify(shape),
                      () => new Tree(trimmer.stacks(kind, inverted), inverted && !kind.up, shape));
    }

    /**
     * @param {Tree} tree
     * @param {TreeNode} node
     * @param {State} changes that go with it
     * @returns {void}
     */
    select(tree, node, changes) {
        this.selected = node;
        showDetails(tree, node, this.kind);
        this.scrollToSelection();
        this.address.change({...changes, select: placeOf(tree, node)}, false);
    }

    /**
     * @param {Tree} tree
     * @param {TreeNode[]} nodes one frame, which is then selected, or a run of them
     * @returns {void}
     */
    zoom(tree, nodes) {
        const selected = (nodes.length > 1 && nodes[0].parent) || nodes[0];
        /** @type {State} */
        const zoom = nodes[0].parent ?
            {[tree.shape.inverted ? "zoomUp" : "zoom"]: zoomOf(tree, nodes)} :
            {zoom: "", zoomUp: ""};
        this.address.change({...zoom, select: placeOf(tree, selected)}, true);
        this.show(this.kind, this.metric);
        this.scrollToSelection();
    }

    /** @returns {void} */
    scrollToSelection() {
        const element = document.querySelector(`#${this.address.state.tab} [aria-selected=true]`);
        if (element && this.selected.parent) element.scrollIntoView({block: "nearest"});
    }

    /**
     * Brings the selection into view. The flame graph zooms only if it must.
     * @param {number} least its width there, in pixels
     * @returns {void}
     */
    reveal(least) {
        const {state} = this.address;
        const tree = this.tree(this.isInverted());
        const node = frameAt(tree, state.select);
        const box = this.flame.elementOf(node);
        if (state.tab === "flame" && node.weight && !(box && box.offsetWidth >= least)) {
            const above = tree.path(node).find(({weight}) => weight <= 10 * node.weight) || node;
            const zoom = {[tree.shape.inverted ? "zoomUp" : "zoom"]: placeOf(tree, above)};
            this.address.change({zoom: "", zoomUp: "", ...zoom}, false);
            this.show(this.kind, this.metric);
        }
        this.scrollToSelection();
    }

    /**
     * @param {number} step 1 for the next smaller match, -1 for the next larger
     * @returns {void}
     */
    goToMatch(step) {
        const {search} = this;
        const matches = search ? search.largest(MAX_MATCHES) : [];
        if (!search || !matches.length) return;
        const now = matches.findIndex(({id}) => id === this.selected.id);
        const at = now < 0 ? 0 : (now + step + matches.length) % matches.length;
        this.address.change({select: placeOf(search.found, matches[at])}, false);
        this.show(this.kind, this.metric);
        this.reveal(40);
        const count = formatCount(matches.length) + (matches.length === MAX_MATCHES ? "+" : "");
        byId("found").append(` · ${at + 1} of ${count}`);
    }

    /**
     * A zoom that was made the other way up still holds: Invert shows the same memory.
     * @param {Tree} whole
     * @returns {{tree: Tree, note: string}}
     */
    flameTree(whole) {
        const zoom = this.address.state[whole.shape.inverted ? "zoom" : "zoomUp"];
        // Folded stacks have lost their far ends, and so cannot be told apart from the other one.
        if (!zoom || this.kind.up) return {tree: whole, note: ""};
        const other = this.tree(!whole.shape.inverted);
        const nodes = framesAt(other, zoom);
        const name = fitName(other.name(nodes[0]), 60) +
            (nodes.length > 1 ? ` and ${nodes.length - 1} more` : "");
        return {
            tree: whole.part(nodes.flatMap(({pieces}) => pieces)),
            note: `Only the stacks of the zoom on ${name}. Reset zoom shows them all.`,
        };
    }

    /**
     * @param {Tree} tree
     * @returns {string[]} what the reader must know of it
     */
    notes({whole, stacks: {count, foldedBelow}}) {
        if (!count && this.address.state.from) return ["No function matches From."];
        const {subject} = /** @type {MetricData} */ (this.kind.metrics[this.metric]);
        const verb = this.report.isDiff ? "is" : "are";
        if (!whole) return [`There ${verb} no ${subject}. Choose another figure above.`];
        return [
            this.search ? this.search.excuse() : "",
            foldedBelow ?
                `Calls below ${Number((100 * foldedBelow).toPrecision(2))}% of every metric are ` +
                    "under [folded], to keep this page small. Totals are whole." :
                "",
        ];
    }

    /**
     * @param {KindData} kind
     * @param {number} metric
     * @returns {void}
     */
    show(kind, metric) {
        this.kind = kind;
        this.metric = metric;
        const {state} = this.address;
        const [inverted, query] = [this.isInverted(), state.search.trim()];
        const whole = this.tree(inverted);
        // The totals of a folded page's functions are of its stacks as they were exported.
        const totals = kind.totals && this.trimmer.isActive(kind) ? {names: [], isComplete: false} :
                                                                    kind.totals;
        if (!this.search || this.search.tree !== whole || this.search.query !== query)
            this.search = query ? new Search(whole, query, totals) : null;
        const {search} = this;
        const {tree, note} = state.tab === "flame" ?
            this.flameTree(whole) :
            {tree: search ? search.found : whole, note: ""};
        this.selected = frameAt(tree, state.select);
        byId("found").textContent = search ? `${search.share()} matched` : "";
        byId("next").hidden = !search || !search.found.root.weight;
        byId("note").textContent =
            [note, ...this.notes(whole), this.trimmer.note(kind)].filter(Boolean).join(" ");
        byId("reset").setAttribute("aria-disabled", String(!state.zoom && !state.zoomUp));
        showDetails(tree, this.selected, kind);
        if (state.tab === "flame") {
            this.flame.show(tree, framesAt(tree, inverted ? state.zoomUp : state.zoom),
                            this.selected, search);
            return;
        }
        // Sizes and types come first in an inverted tree, and so give it other rows.
        const outline = JSON.stringify(
            [query, state.from, state.skip, state.own, inverted && [state.sizes, state.types]]);
        const rows = {open: inverted ? state.openUp : state.open, outline};
        (inverted ? this.up : this.down).show(tree, rows, this.selected, search);
    }
}
