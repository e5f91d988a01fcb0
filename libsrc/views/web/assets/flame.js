// The flame graph. Only what is wide enough to see is worked out, so a zoom costs little.

const FLAME_ROW = 20;
const FLAME_LETTER = 7.23;
const MAX_FLAME_BOXES = 2000;
const MODULE_HUES = [62, 245, 155, 10, 100, 200];

/**
 * @typedef {object} Box
 * @property {TreeNode} node for a run of frames too narrow to see, the first of them
 * @property {number} run how many frames it stands for
 * @property {number} x
 * @property {number} width
 */

class Flame {
    /**
     * @param {HTMLElement} element
     * @param {(tree: Tree, node: TreeNode) => void} onSelect
     * @param {Tree} tree
     */
    constructor(element, onSelect, tree) {
        this.element = element;
        this.onSelect = onSelect;
        this.tree = tree;
        this.focus = tree.root;
        this.selected = tree.root;
        /** @type {Uint8Array | null} */
        this.matches = null;
        /** @type {Box[]} */
        this.boxes = [];
        /** @type {string[]} in the order they were first drawn, which gives each its colour */
        this.modules = [];
        element.addEventListener("click", (event) => {
            const box = this.boxAt(event);
            if (box) this.zoom(box.node);
            showTooltip(null);
        });
        element.addEventListener("mousemove", (event) => this.hover(event));
        element.addEventListener("mouseleave", () => showTooltip(null));
        element.addEventListener("keydown", (event) => this.press(event));
    }

    /**
     * Stays with the same frames, as far as the new tree has them.
     * @param {Tree} tree
     * @param {Uint8Array | null} matches
     * @returns {void}
     */
    show(tree, matches) {
        const turned = tree.shape.inverted !== this.tree.shape.inverted;
        this.focus = turned ? tree.root : tree.find(this.tree.names(this.focus));
        this.selected = turned ? tree.root : tree.find(this.tree.names(this.selected));
        this.tree = tree;
        this.matches = matches;
        this.draw();
        this.select(this.selected);
    }

    /**
     * @param {TreeNode} node
     * @returns {void}
     */
    zoom(node) {
        this.focus = node;
        this.draw();
        this.select(node);
    }

    /**
     * @param {TreeNode} node
     * @returns {HTMLElement | undefined}
     */
    elementOf(node) {
        const index = this.boxes.findIndex((box) => box.node === node && box.run === 1);
        return /** @type {HTMLElement | undefined} */ (this.element.children[index]);
    }

    /**
     * @param {TreeNode} node
     * @returns {void}
     */
    select(node) {
        const [before, after] = [this.elementOf(this.selected), this.elementOf(node)];
        this.selected = node;
        if (before) before.setAttribute("aria-selected", "false");
        if (after) after.setAttribute("aria-selected", "true");
        this.element.setAttribute("aria-activedescendant", after ? after.id : "");
        this.onSelect(this.tree, node);
    }

    /**
     * @param {number} room
     * @param {number} least the narrowest box
     * @returns {Box[]} a row before the next; it stops once there are too many
     */
    layOut(room, least) {
        const boxes = this.tree.path(this.focus).map((node) => ({node, run: 1, x: 0, width: room}));
        const scale = room / this.focus.weight;
        const most = boxes.length + MAX_FLAME_BOXES;
        for (let at = boxes.length - 1; at < boxes.length && boxes.length <= most; at++) {
            if (boxes[at].run > 1) continue;
            const children = this.tree.children(boxes[at].node);
            const wide = children.filter((child) => child.weight * scale >= least);
            const narrow = children.slice(wide.length);
            let {x} = boxes[at];
            for (const node of wide) {
                boxes.push({node, run: 1, x, width: node.weight * scale});
                x += node.weight * scale;
            }
            const width = narrow.reduce((sum, node) => sum + node.weight * scale, 0);
            if (width >= least) boxes.push({node: narrow[0], run: narrow.length, x, width});
        }
        return boxes;
    }

    /** @returns {void} */
    draw() {
        const room = this.element.clientWidth;
        this.boxes = [];
        for (let least = 2; least < 100 && this.focus.weight; least *= 2) {
            this.boxes = this.layOut(room, least);
            if (this.boxes.length <= this.focus.depth + MAX_FLAME_BOXES) break;
        }
        const rows = this.boxes.length ? this.boxes[this.boxes.length - 1].node.depth + 1 : 0;
        const hues = new Map();
        this.element.style.height = `${rows * FLAME_ROW}px`;
        this.element.classList.toggle("searching", this.matches !== null);
        this.element.replaceChildren(...this.boxes.map((box, at) => this.makeBox(box, at, hues)));
        inputById("reset").disabled = this.focus === this.tree.root;
        this.drawLegend(hues);
    }

    /**
     * @param {Box} box
     * @param {number} index
     * @param {Map<string, number>} hues gains the box's module
     * @returns {HTMLElement}
     */
    makeBox({node, run, x, width}, index, hues) {
        const {tree} = this;
        const name = run > 1 ? `[${formatCount(run)} smaller]` : tree.name(node);
        const role = run > 1 ? "run" : tree.role(node);
        const element = make(`div.${role}`, fitName(name, Math.floor((width - 9) / FLAME_LETTER)));
        element.style.cssText = `left:${x}px;top:${node.depth * FLAME_ROW}px;width:${width - 1}px`;
        element.classList.toggle("ancestor", node.depth < this.focus.depth);
        element.classList.toggle(
            "match", run === 1 && this.matches !== null && this.matches[node.key] === 1);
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
        } else if (box.run > 1) {
            const weight = Math.round((box.width / this.element.clientWidth) * this.focus.weight);
            showTooltip(
                event, make("b", `${formatCount(box.run)} frames too narrow to draw`),
                make("div",
                     `${formatShare(weight, this.tree.whole)} together; the trees list them`));
        } else {
            showTooltip(event, make("b.code", fitName(this.tree.name(box.node), 240)),
                        make("div", describeAmount(this.tree, box.node)),
                        make("div.quiet", this.tree.module(box.node)));
        }
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {void}
     */
    press(event) {
        const {selected, tree} = this;
        const row = this.boxes.filter((box) => box.node.depth === selected.depth && box.run === 1)
                        .map((box) => box.node);
        /** @type {Record<string, TreeNode | null | undefined>} */
        const targets = {
            ArrowUp: selected.parent,
            ArrowDown: tree.children(selected)[0],
            Home: tree.root,
            ArrowLeft: row[row.indexOf(selected) - 1],
            ArrowRight: row[row.indexOf(selected) + 1],
            Enter: selected,
            " ": selected,
            Backspace: this.focus.parent,
            Escape: tree.root,
        };
        const target = targets[event.key];
        if (!(event.key in targets) || event.altKey || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        if (!target) return;
        if (event.key.startsWith("Arrow") && this.elementOf(target))
            this.select(target);
        else
            this.zoom(target);
        const element = this.elementOf(target);
        if (element) element.scrollIntoView({block: "nearest"});
    }
}
