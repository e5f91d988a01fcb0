// The top-down and the bottom-up tree.

const TREE_PAGE = 50;

/**
 * @typedef {object} TreeRow
 * @property {TreeNode} node
 * @property {number} indent a run of only children stays in one column
 * @property {number} hidden if not 0, the row stands for so many more children of `node`
 */

class TreeTable {
    /**
     * @param {HTMLElement} element
     * @param {(tree: Tree, node: TreeNode) => void} onSelect
     * @param {Tree} tree
     */
    constructor(element, onSelect, tree) {
        this.element = element;
        this.onSelect = onSelect;
        this.tree = tree;
        /** @type {Uint8Array | null} */
        this.matches = null;
        /** @type {Map<TreeNode, number>} how many children each open node shows */
        this.open = new Map();
        /** @type {TreeRow[]} */
        this.rows = [];
        /** @type {HTMLElement[]} */
        this.rowElements = [];
        this.at = 0;
        element.addEventListener("click", (event) => {
            const at = this.rowElements.findIndex((row) => row === eventElement(event, "tr"));
            if (at < 0) return;
            // The first click on an open row is for its details, and leaves it open.
            const {node, hidden} = this.rows[at];
            const toggles =
                at === this.at || hidden || !this.open.has(node) || eventElement(event, ".twist");
            this.select(at);
            if (toggles) this.toggle();
        });
        element.addEventListener("keydown", (event) => this.press(event));
    }

    /**
     * @param {Tree} tree
     * @param {Uint8Array | null} matches
     * @returns {void}
     */
    show(tree, matches) {
        if (tree !== this.tree || !this.open.size) {
            this.tree = tree;
            this.open = new Map([[tree.root, TREE_PAGE]]);
            this.at = 0;
            if (!tree.shape.inverted) this.openHeavy(tree.root, tree.root.weight / 5);
        }
        this.matches = matches;
        this.draw();
    }

    /**
     * Opens the node, and below it whatever weighs at least `least`.
     * @param {TreeNode} node
     * @param {number} least
     * @returns {void}
     */
    openHeavy(node, least) {
        const nodes = [node];
        for (let at = 0; at < nodes.length && at < 200; at++) {
            this.open.set(nodes[at], TREE_PAGE);
            nodes.push(...this.tree.children(nodes[at]).filter((child) => child.weight >= least));
        }
    }

    /** @returns {TreeRow[]} */
    listRows() {
        const rows = [];
        const waiting = this.tree.root.weight ? [{node: this.tree.root, indent: 0, hidden: 0}] : [];
        for (let row; (row = waiting.pop());) {
            const shown = row.hidden ? 0 : this.open.get(row.node) || 0;
            const children = shown ? this.tree.children(row.node) : [];
            const hasSiblings = !row.node.parent || this.tree.children(row.node.parent).length > 1;
            const indent = row.indent + Number(children.length > 1 || hasSiblings);
            rows.push(row);
            if (children.length > shown)
                waiting.push({node: row.node, indent, hidden: children.length - shown});
            for (const node of children.slice(0, shown).reverse())
                waiting.push({node, indent, hidden: 0});
        }
        return rows;
    }

    /**
     * @param {TreeRow} row
     * @param {number} index
     * @returns {HTMLElement}
     */
    makeRow({node, indent, hidden}, index) {
        const {tree} = this;
        const {isDiff} = tree.shape;
        const pieces = hidden ?
            tree.children(node).slice(-hidden).flatMap((child) => child.pieces) :
            node.pieces;
        const [value, own] = [tree.sum(pieces), hidden ? 0 : tree.sum(tree.own(node))];
        const {bytes, count} = tree.amount(pieces);
        const opens = hidden > 0 || tree.children(node).length > 0;
        const isOpen = !hidden && this.open.has(node);
        const matches = !hidden && this.matches && this.matches[node.key];
        const name = hidden ? make("span.quiet", `${formatCount(hidden)} more`) :
                              make(`${matches ? "mark" : "span"}.${tree.role(node)}-name`,
                                   fitName(tree.name(node), 110));
        const label =
            make("td.name.code", make("span.twist", opens ? (isOpen ? "▾" : "▸") : ""), name,
                 make("span.module", hidden || offsetOf(tree.name(node)) ? "" : tree.module(node)));
        label.style.paddingLeft = `calc(4px + ${indent} * var(--indent))`;
        const row = make("tr", withBar(make("td.number", tree.share(value)), value / tree.whole),
                         make("td.number", bytes ? formatSize(bytes, isDiff) : ""),
                         make("td.number", count ? formatCount(count, isDiff) : ""),
                         make("td.number", own ? tree.format(own) : ""), label);
        if (opens) row.setAttribute("aria-expanded", String(isOpen));
        return withAttributes(row,
                              {id: `${this.element.id}-${index}`, "aria-level": node.depth + 1});
    }

    /** @returns {void} */
    draw() {
        const titles = ["Share", "Bytes", "Blocks", "Own"].map((title) => make("th.number", title));
        const last = this.tree.shape.inverted ? "Function, then its callers" :
                                                "Function, then what it calls";
        this.rows = this.listRows();
        const deepest = this.rows.reduce((most, {indent}) => Math.max(most, indent), 1);
        this.element.style.setProperty("--indent", `${Math.min(14, 280 / deepest)}px`);
        this.rowElements = this.rows.map((row, index) => this.makeRow(row, index));
        this.element.replaceChildren(make("thead", make("tr", ...titles, make("th", last))),
                                     make("tbody", ...this.rowElements));
        this.element.hidden = !this.rows.length;
        this.select(this.at);
    }

    /**
     * @param {number} at
     * @returns {void}
     */
    select(at) {
        if (!this.rows.length) {
            this.onSelect(this.tree, this.tree.root);
            return;
        }
        this.rowElements[this.at].setAttribute("aria-selected", "false");
        this.at = Math.max(0, Math.min(at, this.rows.length - 1));
        this.rowElements[this.at].setAttribute("aria-selected", "true");
        this.element.setAttribute("aria-activedescendant", this.rowElements[this.at].id);
        this.onSelect(this.tree, this.rows[this.at].node);
    }

    /** @returns {void} */
    toggle() {
        const {node, hidden} = this.rows[this.at];
        if (hidden)
            this.open.set(node, 2 * Number(this.open.get(node)));
        else if (!this.open.delete(node))
            this.openHeavy(node, node.weight);
        this.draw();
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {void}
     */
    press(event) {
        const {node, hidden} = this.rows[this.at];
        const isOpen = this.rowElements[this.at].getAttribute("aria-expanded") === "true";
        const parent = this.rows.findIndex((row) => row.node === (hidden ? node : node.parent));
        /** @type {Record<string, () => void>} */
        const actions = {
            ArrowUp: () => this.select(this.at - 1),
            ArrowDown: () => this.select(this.at + 1),
            ArrowLeft: () => (isOpen ? this.toggle() : this.select(parent)),
            ArrowRight: () => (isOpen ? this.select(this.at + 1) : this.toggle()),
            Enter: () => this.toggle(),
            " ": () => this.toggle(),
            Home: () => this.select(0),
            End: () => this.select(Infinity),
        };
        if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        actions[event.key]();
        this.rowElements[this.at].scrollIntoView({block: "nearest"});
    }
}
