// The top-down and the bottom-up tree.

const TREE_PAGE = 50;
const MAX_OPEN_ROWS = 2000; // that the address remembers

/**
 * @typedef {object} TreeRow
 * @property {TreeNode} node
 * @property {number} indent a run of only children stays in one column
 * @property {TreeNode[]} hidden if there are any, the row stands for these children of `node`
 */

class TreeTable {
    /**
     * @param {HTMLElement} element
     * @param {(tree: Tree, node: TreeNode, open: string) => void} onSelect
     * @param {Tree} tree
     */
    constructor(element, onSelect, tree) {
        this.element = element;
        this.onSelect = onSelect;
        this.tree = tree;
        this.selected = tree.root;
        /** @type {Search | null} */
        this.search = null;
        /** @type {Map<string, number>} how many children each open row shows, by its `rowKey` */
        this.open = new Map();
        this.salt = 0;
        /** @type {TreeRow[]} */
        this.rows = [];
        /** @type {HTMLElement[]} */
        this.rowElements = [];
        this.at = 0;
        element.addEventListener("click", (event) => this.click(event));
        element.addEventListener("mousemove", (event) => this.hover(event));
        element.addEventListener("mouseleave", () => showTooltip(null));
        element.addEventListener("keydown", (event) => this.press(event));
    }

    /**
     * @param {Tree} tree
     * @param {{open: string, outline: string}} rows those that `onSelect` gave as open. Each
     *     outline has its own, so that a search, say, leaves the others as they were.
     * @param {TreeNode} selected
     * @param {Search | null} search
     * @returns {void}
     */
    show(tree, {open, outline}, selected, search) {
        this.tree = tree;
        this.selected = selected;
        this.search = search;
        this.salt = hashText(outline);
        this.open = new Map(open.split(".").filter(Boolean).map((row) => {
            const [key, shown] = row.split("*");
            return [key, Number(shown) || TREE_PAGE];
        }));
        if (!this.isOpen(tree.root)) {
            this.openRow(tree.root);
            if (search)
                search.largest(20).forEach((match) => this.openWayTo(match));
            else if (!tree.shape.inverted)
                this.openHeavy(tree.root, tree.root.weight / 5);
        }
        this.openWayTo(selected);
        this.draw();
    }

    /**
     * @param {TreeNode} node
     * @returns {string}
     */
    rowKey(node) {
        return ((node.id ^ this.salt) >>> 0).toString(36);
    }

    /**
     * @param {TreeNode} node
     * @returns {boolean}
     */
    isOpen(node) {
        return this.open.has(this.rowKey(node));
    }

    /**
     * @param {TreeNode} node
     * @returns {void}
     */
    openRow(node) {
        if (!this.isOpen(node)) this.open.set(this.rowKey(node), TREE_PAGE);
    }

    /**
     * @param {TreeNode} node
     * @returns {void}
     */
    openWayTo(node) {
        for (let above = node.parent; above; above = above.parent) this.openRow(above);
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
            this.openRow(nodes[at]);
            nodes.push(...this.tree.children(nodes[at]).filter((child) => child.weight >= least));
        }
    }

    /** @returns {TreeRow[]} */
    listRows() {
        const rows = [];
        /** @type {TreeRow[]} */
        const waiting =
            this.tree.root.weight ? [{node: this.tree.root, indent: 0, hidden: []}] : [];
        for (let row; (row = waiting.pop());) {
            const shown = row.hidden.length ? 0 : this.open.get(this.rowKey(row.node)) || 0;
            const children = shown ? this.tree.children(row.node) : [];
            const hasSiblings = !row.node.parent || this.tree.children(row.node.parent).length > 1;
            const indent = row.indent + Number(children.length > 1 || hasSiblings);
            const isShown = (/** @type {TreeNode} */ child, /** @type {number} */ at) =>
                at < shown || child === this.selected || this.isOpen(child);
            const hidden = children.filter((child, at) => !isShown(child, at));
            rows.push(row);
            if (hidden.length) waiting.push({node: row.node, indent, hidden});
            for (const node of children.filter(isShown).reverse())
                waiting.push({node, indent, hidden: []});
        }
        return rows;
    }

    /**
     * @param {TreeRow} row
     * @param {number} index
     * @returns {HTMLElement} with its figures; `draw` adds the name, once it knows the room
     */
    makeRow({node, hidden}, index) {
        const {tree} = this;
        const {isDiff} = tree.shape;
        const pieces = hidden.length ? hidden.flatMap((child) => child.pieces) : node.pieces;
        const [value, own] = [tree.sum(pieces), hidden.length ? 0 : tree.sum(tree.own(node))];
        const {bytes, count} = tree.amount(pieces);
        const row = make("tr", withBar(make("td.number", tree.share(value)), value / tree.whole),
                         make("td.number", bytes ? formatSize(bytes, isDiff) : ""),
                         make("td.number", count ? formatCount(count, isDiff) : ""),
                         make("td.number", own ? tree.format(own) : ""));
        if (tree.children(node).length)
            row.setAttribute("aria-expanded", String(!hidden.length && this.isOpen(node)));
        return withAttributes(row,
                              {id: `${this.element.id}-${index}`, "aria-level": node.depth + 1});
    }

    /**
     * @param {TreeRow} row
     * @param {string} label
     * @param {number} room in letters
     * @returns {HTMLElement}
     */
    makeName({node, indent, hidden}, label, room) {
        const {tree, search} = this;
        const closed = hidden.length ? hidden : this.isOpen(node) ? [] : tree.children(node);
        const twist = make("span.twist",
                           closed.length                  ? "▸" :
                               tree.children(node).length ? "▾" :
                                                            "");
        const cell = make("td.name.code", twist);
        twist.classList.toggle("lead",
                               search !== null && closed.some((each) => search.leadsToMatch(each)));
        cell.style.paddingLeft = `calc(4px + ${indent} * var(--indent))`;
        if (hidden.length) {
            cell.append(make("span.quiet", `${formatCount(hidden.length)} more`));
            return cell;
        }
        const module = offsetOf(tree.name(node)) ? "" : tree.module(node);
        cell.append(
            make(`${search && search.isMatch(node) ? "mark" : "span"}.${tree.role(node)}-name`,
                 label),
            make("span.module", label.length + module.length + 2 <= room ? module : ""));
        return cell;
    }

    /** @returns {void} */
    draw() {
        const titles = ["Share", "Bytes", "Blocks", "Own"].map((title) => make("th.number", title));
        const last = make("th.name",
                          this.tree.shape.inverted ? "Function, then its callers" :
                                                     "Function, then what it calls");
        this.rows = this.listRows();
        this.rowElements = this.rows.map((row, index) => this.makeRow(row, index));
        this.element.replaceChildren(make("thead", make("tr", ...titles, last)),
                                     make("tbody", ...this.rowElements));
        this.element.hidden = !this.rows.length;

        const width = last.clientWidth - 26; // less the padding and the twist
        const deepest = this.rows.reduce((most, {indent}) => Math.max(most, indent), 1);
        const step = Math.min(14, (0.3 * width) / deepest);
        const roomOf = (/** @type {number} */ at) =>
            Math.floor((width - step * this.rows[at].indent) / LETTER_WIDTH);
        const labels = fitNames(this.rows.map(({node}) => this.tree.name(node)), roomOf);
        this.element.style.setProperty("--indent", `${step}px`);
        this.rows.forEach(
            (row, at) => this.rowElements[at].append(this.makeName(row, labels[at], roomOf(at))));
        this.highlight(this.rows.findIndex(({node}) => node === this.selected));
    }

    /**
     * @param {number} at
     * @returns {void}
     */
    highlight(at) {
        const before = this.rowElements[this.at];
        this.at = Math.max(0, Math.min(at, this.rows.length - 1));
        if (!this.rows.length) return;
        if (before) before.setAttribute("aria-selected", "false");
        this.selected = this.rows[this.at].node;
        this.rowElements[this.at].setAttribute("aria-selected", "true");
        this.element.setAttribute("aria-activedescendant", this.rowElements[this.at].id);
    }

    /**
     * @param {number} at
     * @returns {void}
     */
    select(at) {
        const open = Array.from(this.open,
                                ([key, shown]) => (shown === TREE_PAGE ? key : `${key}*${shown}`));
        this.highlight(at);
        this.onSelect(this.tree, this.selected, open.slice(-MAX_OPEN_ROWS).join("."));
    }

    /**
     * @param {number} at
     * @returns {void}
     */
    toggle(at) {
        const {node, hidden} = this.rows[at];
        const key = this.rowKey(node);
        this.highlight(at);
        if (hidden.length)
            this.open.set(key, 2 * Number(this.open.get(key)));
        else if (node.parent && !this.open.delete(key))
            this.openHeavy(node, node.weight);
        this.draw();
        this.select(at);
    }

    /**
     * @param {Event} event
     * @returns {number} -1 if it is in no row
     */
    rowAt(event) {
        const element = eventElement(event, "tr");
        return element ? this.rowElements.indexOf(element) : -1;
    }

    /**
     * @param {MouseEvent} event
     * @returns {void}
     */
    click(event) {
        const at = this.rowAt(event);
        if (at < 0) return;
        // The first click on an open row is for its details, and leaves it open.
        const {node, hidden} = this.rows[at];
        if (at === this.at || hidden.length || !this.isOpen(node) || eventElement(event, ".twist"))
            this.toggle(at);
        else
            this.select(at);
    }

    /**
     * @param {MouseEvent} event
     * @returns {void}
     */
    hover(event) {
        const row = this.rows[this.rowAt(event)];
        if (row && !row.hidden.length)
            showFrameTooltip(event, this.tree, row.node);
        else
            showTooltip(null);
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {void}
     */
    press(event) {
        const {at} = this;
        const {node, hidden} = this.rows[at];
        const isOpen = this.rowElements[at].getAttribute("aria-expanded") === "true";
        const parent =
            this.rows.findIndex((row) => row.node === (hidden.length ? node : node.parent));
        /** @type {Record<string, () => void>} */
        const actions = {
            ArrowUp: () => this.select(at - 1),
            ArrowDown: () => this.select(at + 1),
            ArrowLeft: () => (isOpen ? this.toggle(at) : this.select(parent)),
            ArrowRight: () => (isOpen ? this.select(at + 1) : this.toggle(at)),
            Enter: () => this.toggle(at),
            " ": () => this.toggle(at),
            Home: () => this.select(0),
            End: () => this.select(Infinity),
        };
        if (!(event.key in actions) || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        actions[event.key]();
    }
}
