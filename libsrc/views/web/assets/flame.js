// The flame graph. Only what is wide enough to see is worked out, so a zoom costs little.

const FLAME_ROW = 20;
const MAX_FLAME_BOXES = 2000;
const MODULE_HUES = [62, 245, 155, 10, 100, 200];

/**
 * @typedef {object} Box
 * @property {TreeNode[]} nodes one, or a run of siblings that are too narrow to see
 * @property {number} x
 * @property {number} width
 */

/**
 * @param {TreeNode[]} nodes
 * @returns {number}
 */
function weightOf(nodes) {
    return nodes.reduce((sum, {weight}) => sum + weight, 0);
}

class Flame {
    /**
     * @param {HTMLElement} element
     * @param {(tree: Tree, node: TreeNode) => void} onSelect
     * @param {(tree: Tree, nodes: TreeNode[]) => void} onZoom it is for this to call `show`
     * @param {Tree} tree
     */
    constructor(element, onSelect, onZoom, tree) {
        this.element = element;
        this.onSelect = onSelect;
        this.onZoom = onZoom;
        this.tree = tree;
        /** The frames that fill the width. */
        this.focus = [tree.root];
        this.selected = tree.root;
        /** @type {Search | null} */
        this.search = null;
        /** @type {Box[]} */
        this.boxes = [];
        /** @type {string[]} in the order they were first drawn, which gives each its colour */
        this.modules = [];
        element.addEventListener("click", (event) => {
            const box = this.boxAt(event);
            if (box) this.onZoom(this.tree, box.nodes);
            showTooltip(null);
        });
        element.addEventListener("mousemove", (event) => this.hover(event));
        element.addEventListener("mouseleave", () => showTooltip(null));
        element.addEventListener("keydown", (event) => this.press(event));
    }

    /**
     * @param {Tree} tree
     * @param {TreeNode[]} focus
     * @param {TreeNode} selected
     * @param {Search | null} search
     * @returns {void}
     */
    show(tree, focus, selected, search) {
        this.tree = tree;
        this.focus = focus;
        this.search = search;
        this.draw();
        this.highlight(selected);
    }

    /**
     * @param {TreeNode} node of this tree, or of another that runs the same way
     * @returns {HTMLElement | undefined}
     */
    elementOf({id}) {
        const index = this.boxes.findIndex(({nodes}) => nodes.length === 1 && nodes[0].id === id);
        return /** @type {HTMLElement | undefined} */ (this.element.children[index]);
    }

    /**
     * @param {TreeNode} node
     * @returns {void}
     */
    highlight(node) {
        const [before, after] = [this.elementOf(this.selected), this.elementOf(node)];
        this.selected = node;
        if (before) before.setAttribute("aria-selected", "false");
        if (after) after.setAttribute("aria-selected", "true");
        this.element.setAttribute("aria-activedescendant", after ? after.id : "");
    }

    /**
     * @param {TreeNode[]} siblings the heaviest first
     * @param {number} x
     * @param {{scale: number, least: number, widestRun: number}} sizes
     * @returns {Box[]}
     */
    layOutRow(siblings, x, {scale, least, widestRun}) {
        /** @type {Box[]} */
        const boxes = [];
        /** @type {Box | null} */
        let run = null;
        for (const node of siblings) {
            const width = node.weight * scale;
            if (run && run.width < widestRun) {
                run.nodes.push(node);
                run.width += width;
            } else {
                boxes.push({nodes: [node], x, width});
                run = width < least ? boxes[boxes.length - 1] : null;
            }
            x += width;
        }
        return boxes.filter(({width}) => width >= least);
    }

    /**
     * @param {number} room
     * @param {number} least the narrowest box
     * @returns {Box[]} a row before the next; it stops once there are too many
     */
    layOut(room, least) {
        const ancestors = this.tree.path(this.focus[0]).slice(0, -1);
        const sizes = {scale: room / weightOf(this.focus), least, widestRun: Infinity};
        // A run that is too long to draw even now is split, so that the next click gets further.
        const boxes = [
            ...ancestors.map((node) => ({nodes: [node], x: 0, width: room})),
            ...this.layOutRow(this.focus, 0, {...sizes, widestRun: room / 8}),
        ];
        const most = ancestors.length + MAX_FLAME_BOXES;
        for (let at = ancestors.length; at < boxes.length && boxes.length <= most; at++) {
            const {nodes, x} = boxes[at];
            if (nodes.length === 1)
                boxes.push(...this.layOutRow(this.tree.children(nodes[0]), x, sizes));
        }
        return boxes;
    }

    /** @returns {void} */
    draw() {
        const room = this.element.clientWidth;
        this.boxes = [];
        for (let least = 2; least < 100 && this.focus[0].weight; least *= 2) {
            this.boxes = this.layOut(room, least);
            if (this.boxes.length <= this.focus[0].depth + MAX_FLAME_BOXES) break;
        }
        const rows = this.boxes.length ? this.boxes[this.boxes.length - 1].nodes[0].depth + 1 : 0;
        const hues = new Map();
        this.element.style.height = `${rows * FLAME_ROW}px`;
        this.element.classList.toggle("searching", this.search !== null);
        this.element.replaceChildren(...this.boxes.map((box, at) => this.makeBox(box, at, hues)));
        if (this.search) this.markMatches(this.search);
        this.drawLegend(hues);
    }

    /**
     * A match that has no box of its own marks the box that leads to it.
     * @param {Search} search
     * @returns {void}
     */
    markMatches(search) {
        const drawn = new Set(this.boxes.flatMap(({nodes}) => nodes));
        this.boxes.forEach(({nodes}, at) => {
            const unseen = nodes.length > 1 ?
                nodes :
                this.tree.children(nodes[0]).filter((child) => !drawn.has(child));
            const {classList} = this.element.children[at];
            classList.toggle("match", nodes.length === 1 && search.isMatch(nodes[0]));
            classList.toggle("lead", unseen.some((node) => search.leadsToMatch(node)));
        });
    }

    /**
     * @param {Box} box
     * @param {number} index
     * @param {Map<string, number>} hues gains the box's module
     * @returns {HTMLElement}
     */
    makeBox({nodes, x, width}, index, hues) {
        const {tree} = this;
        const [node, run] = [nodes[0], nodes.length];
        const name = run > 1 ? `[${formatCount(run)} smaller]` : tree.name(node);
        const role = run > 1 ? "run" : tree.role(node);
        const element = make(`div.${role}`, fitName(name, Math.floor((width - 9) / LETTER_WIDTH)));
        element.style.cssText = `left:${x}px;top:${node.depth * FLAME_ROW}px;width:${width - 1}px`;
        element.classList.toggle("ancestor", node.depth < this.focus[0].depth);
        if (tree.shape.isDiff && run === 1) {
            const net = tree.sum(node.pieces) / node.weight;
            element.classList.add(net > 0 ? "grew" : "shrank");
            element.style.setProperty("--net", Math.min(1, Math.abs(net)).toFixed(2));
        } else if (role === "function") {
            const module = tree.module(node);
            element.classList.toggle("unnamed", offsetOf(name) !== "");
            if (!this.modules.includes(module)) this.modules.push(module);
            hues.set(module, MODULE_HUES[this.modules.indexOf(module) % MODULE_HUES.length]);
            element.style.setProperty("--hue", String(hues.get(module)));
            element.style.setProperty(
                "--tone", String((name.length * 7 + name.charCodeAt(name.length - 1)) % 5));
        }
        return withAttributes(element, {
            id: `box-${index}`,
            role: "treeitem",
            "aria-level": node.depth + 1,
            "aria-label": fitName(name, 200),
        });
    }

    /**
     * @param {Map<string, number>} hues
     * @returns {void}
     */
    drawLegend(hues) {
        const entries = Array.from(hues).slice(0, MODULE_HUES.length).map(([module, hue]) => {
            const swatch = make("i.function");
            swatch.style.setProperty("--hue", String(hue));
            return make("span", swatch, module || "several modules");
        });
        if (this.tree.shape.isDiff) {
            entries.push(make("span", make("i.grew"), "grew"),
                         make("span", make("i.shrank"), "shrank"),
                         make("span", "width is growth plus shrinkage"));
        }
        byId("legend").replaceChildren(...entries);
    }

    /**
     * @param {Event} event
     * @returns {Box | undefined}
     */
    boxAt(event) {
        const element = eventElement(event, "[role=treeitem]");
        return element ? this.boxes[Number(element.id.slice("box-".length))] : undefined;
    }

    /**
     * @param {MouseEvent} event
     * @returns {void}
     */
    hover(event) {
        const box = this.boxAt(event);
        if (!box) {
            showTooltip(null);
        } else if (box.nodes.length > 1) {
            const share = formatShare(weightOf(box.nodes), this.tree.whole);
            showTooltip(event,
                        make("b", `${formatCount(box.nodes.length)} frames too narrow to draw`),
                        make("div", `${share} together; a click zooms to them`));
        } else {
            showFrameTooltip(event, this.tree, box.nodes[0]);
        }
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {void}
     */
    press(event) {
        const {selected, tree} = this;
        const row = this.boxes.filter(({nodes}) => nodes.length === 1)
                        .map(({nodes}) => nodes[0])
                        .filter(({depth}) => depth === selected.depth);
        /** @type {Record<string, TreeNode | null | undefined>} */
        const targets = {
            ArrowUp: selected.parent,
            ArrowDown: tree.children(selected)[0],
            Home: tree.root,
            ArrowLeft: row[row.indexOf(selected) - 1],
            ArrowRight: row[row.indexOf(selected) + 1],
            Enter: selected,
            " ": selected,
            Backspace: this.focus[0].parent || tree.root,
        };
        const target = targets[event.key];
        if (!(event.key in targets) || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        if (!target) return;
        if (event.key.startsWith("Arrow") && this.elementOf(target)) {
            this.highlight(target);
            this.onSelect(tree, target);
        } else {
            this.onZoom(tree, [target]);
        }
    }
}
