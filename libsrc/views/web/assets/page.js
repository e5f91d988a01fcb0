// The page's controls, and which view they show.

const TABS = {
    flame: "Flame graph",
    down: "Top-down",
    up: "Bottom-up",
    caller: "Callers",
    size: "Sizes",
    type: "Types",
    lifetime: "Lifetimes",
    thread: "Threads",
    process: "Processes",
};

/**
 * @param {string} group
 * @param {string} value
 * @param {...(Node | string)} content
 * @returns {HTMLElement} a radio button in its label
 */
function makeChoice(group, value, ...content) {
    const input =
        withAttributes(make("input"), {type: "radio", name: group, id: `${group}-${value}`, value});
    return make("label", input, ...content);
}

class Page {
    /** @param {ReportData} report */
    constructor(report) {
        this.report = report;
        this.kind = report.kinds.find(({name}) => name === report.kind) || report.kinds[0];
        this.metric = report.metric;
        this.prefersCounts = report.metric !== METRICS[report.metric].first;
        this.tab = "flame";
        /** @type {Map<StacksData, Stacks>} */
        this.stacks = new Map();
        /** @type {Map<string, Tree>} those of the chosen kind and metric */
        this.trees = new Map();
        /** @type {Map<TableData, SortableTable>} */
        this.tables = new Map();
        this.addControls();

        const tree = this.tree(false, "");
        /** @type {(tree: Tree, node: TreeNode) => void} */
        const onSelect = (owner, node) => showDetails(owner, node, this.kind);
        this.timeline = new Timeline(byId("timeline"), report);
        this.flame = new Flame(byId("flame"), onSelect, tree);
        this.down = new TreeTable(byId("down"), onSelect, tree);
        this.up = new TreeTable(byId("up"), onSelect, tree);
        this.listen();
        this.showAll();
    }

    /** @returns {void} */
    addControls() {
        const {report} = this;
        byId("kinds").append(...report.kinds.map(({name}) => makeChoice("kind", name, name)));
        byId("kinds").hidden = report.kinds.length < 2;
        METRICS.forEach(({title, meaning, first}, metric) => {
            if (metric !== first) return;
            const card = makeChoice("measure", String(metric), make("span.title", title), make("b"),
                                    make("span.quiet"));
            byId("measures").append(withAttributes(card, {title: meaning}));
        });
        byId("tabs").append(
            ...Object.entries(TABS).map(([tab, title]) => makeChoice("tab", tab, title)));
        byId("page").classList.toggle("diff", report.isDiff);
        byId("version").textContent = `memscope ${report.version}`;
        inputById("sizes").checked = report.sizes;
        inputById("types").checked = report.types;
    }

    /** @returns {void} */
    listen() {
        byId("page").addEventListener("change", (event) => {
            const {name, value} = /** @type {HTMLInputElement} */ (event.target);
            if (name) this.choose(name, value);
        });
        byId("search").addEventListener("input", () => this.showView());
        byId("reset").addEventListener("click", () => this.flame.zoom(this.flame.tree.root));
        byId("theme").addEventListener("click",
                                       () => document.documentElement.classList.toggle("dark"));
        window.addEventListener("resize", () => this.showAll());
        window.addEventListener("keydown", (event) => {
            if (event.key !== "/" || event.target === byId("search")) return;
            event.preventDefault();
            inputById("search").focus();
            inputById("search").select();
        });
    }

    /**
     * @param {string} control
     * @param {string} value
     * @returns {void}
     */
    choose(control, value) {
        const {first, last} = METRICS[control === "measure" ? Number(value) : this.metric];
        if (control === "kind") this.kind = this.report.kinds.filter(({name}) => name === value)[0];
        if (control === "unit") this.prefersCounts = value === "blocks";
        if (control === "tab")
            this.tab = value;
        else
            this.trees.clear();
        this.metric = this.prefersCounts && this.kind.metrics[last] ? last : first;
        this.showAll();
    }

    /**
     * @param {boolean} inverted
     * @param {string} query keeps the stacks that match, unless it is empty
     * @returns {Tree}
     */
    tree(inverted, query) {
        const key = `${inverted} ${query}`;
        const known = this.trees.get(key);
        if (known) return known;
        const source = (inverted && this.kind.up) || this.kind.down;
        const stacks = this.stacks.get(source) || new Stacks(source);
        const shape = {
            metric: this.metric,
            inverted,
            isDiff: this.report.isDiff,
            sizes: inputById("sizes").checked,
            types: inputById("types").checked,
        };
        const tree =
            new Tree(stacks, inverted && !this.kind.up, shape, this.matches(stacks, query));
        this.stacks.set(source, stacks);
        if (!query) this.trees.set(key, tree);
        return tree;
    }

    /**
     * @param {Stacks} stacks
     * @param {string} query
     * @returns {Uint8Array | null} for each text, 1 if it matches
     */
    matches(stacks, query) {
        const matcher = nameMatcher(query);
        return query ? Uint8Array.from(stacks.texts, (text) => Number(matcher(text))) : null;
    }

    /** @returns {boolean} */
    isKernel() {
        return !["heap", "mmap"].includes(this.kind.name);
    }

    /** @returns {MetricData} */
    chosen() {
        return /** @type {MetricData} */ (this.kind.metrics[this.metric]);
    }

    /**
     * @param {string} tab
     * @returns {TableData | null} null if it would say nothing
     */
    tableData(tab) {
        const {metrics, tables} = this.kind;
        const table = tab === "type" ?
            (metrics[METRICS[this.metric].first] || this.chosen()).types :
            tables[tab];
        const isOptional = tab === "thread" || tab === "process";
        return table && table.rowCount >= (isOptional ? 2 : 0) ? table : null;
    }

    /** @returns {void} */
    showSummary() {
        const {lines, warnings} = this.chosen();
        const command = lines.find(([label]) => label === "Command");
        const title = command ? command[1] : `${this.kind.name} memory`;
        const [program] = title.split(" ");
        const inCards = ["Command", "Kind", ...METRICS.map((metric) => metric.title)];
        document.title = `${fitName(title, 60)} · memscope`;
        withAttributes(byId("title"), {title})
            .replaceChildren(program, make("span.quiet", title.slice(program.length)));
        byId("facts").replaceChildren(
            ...lines
                .filter(([label, text]) => !inCards.includes(label) ||
                            (label === "Live" && /older|at exit/.test(text)))
                .map(([label, text]) => make("div", make("dt", label), make("dd", text))));
        byId("warnings")
            .replaceChildren(...warnings.map((text) => make("li", make("b", "Warning: "), text)));
    }

    /** @returns {void} */
    showMeasures() {
        const {isDiff} = this.report;
        for (const card of Array.from(byId("measures").children)) {
            const [input, , figure, below] = Array.from(card.children);
            const {first, last, isBytes} = METRICS[Number(input.getAttribute("value"))];
            const [data, counts] = [this.kind.metrics[first], this.kind.metrics[last]];
            card.toggleAttribute("hidden", !data);
            if (!data) continue;
            const unit = isBytes ? "B" : blocksWord(data.total);
            figure.textContent = (isBytes ? formatSize : formatCount)(data.total, isDiff);
            figure.setAttribute("title", `${formatCount(data.total, isDiff)} ${unit}`);
            const blocks = counts && last !== first ? formatBlocks(counts.total, isDiff) : "";
            below.textContent = isBytes ? blocks : unit;
        }
    }

    /** @returns {void} */
    showAll() {
        for (const tab of Object.keys(TABS).slice(3)) {
            const isAbsent = !this.tableData(tab);
            /** @type {HTMLElement} */ (byId(`tab-${tab}`).parentElement).hidden = isAbsent;
            if (isAbsent && tab === this.tab) this.tab = "flame";
        }
        const {first, last, isBytes} = METRICS[this.metric];
        const unit = isBytes ? "bytes" : "blocks";
        for (const id of [`kind-${this.kind.name}`, `measure-${first}`, `unit-${unit}`,
                          `tab-${this.tab}`]) {
            inputById(id).checked = true;
        }
        inputById("unit-bytes").disabled = !METRICS[first].isBytes;
        inputById("unit-blocks").disabled = METRICS[last].isBytes || !this.kind.metrics[last];
        this.showSummary();
        this.showMeasures();
        byId("history").hidden = !this.kind.timeline.length;
        if (this.kind.timeline.length) this.timeline.show(this.kind);
        this.showView();
    }

    /** @returns {void} */
    showView() {
        const query = inputById("search").value;
        const data = this.tableData(this.tab);
        byId("view").dataset.tab = data ? "table" : this.tab;
        showTooltip(null);
        if (!data) {
            this.showStacks(query);
            return;
        }
        const table =
            this.tables.get(data) || new SortableTable(data, this.report.isDiff, this.isKernel());
        table.follow(this.metric);
        const found = table.show(query);
        this.tables.set(data, table);
        byId("found").textContent =
            query ? `Rows: ${formatCount(found)} of ${formatCount(data.rows.length)}` : "";
        const advice =
            this.isKernel() ? "" : "What debug information (-g) does not prove is [unknown].";
        byId("note").textContent =
            this.tab === "type" ? `Types of the ${this.chosen().subject}. ${advice}` : "";
    }

    /**
     * @param {Tree} tree
     * @param {Uint8Array} matches
     * @param {string} query
     * @returns {string}
     */
    matchedShare(tree, matches, query) {
        const {totals} = this.kind;
        if (!totals || !tree.whole) return formatShare(tree.weightWith(matches), tree.whole);
        const {texts} = tree.stacks;
        const shown = tree.weightWith(
            matches.map((match, at) => (texts[at].startsWith("[folded") ? 0 : match)));
        // The totals have neither sizes nor types, and in a diff their changes have cancelled.
        if (this.report.isDiff) return describeMatches(shown, [], false, tree.whole);
        const matcher = nameMatcher(query);
        const found =
            totals.names.filter(([name]) => matcher(name)).map(([, values]) => values[this.metric]);
        return describeMatches(shown, found, totals.isComplete && !tree.leafCount, tree.whole);
    }

    /**
     * @param {string} query
     * @returns {void}
     */
    showStacks(query) {
        const isFlame = this.tab === "flame";
        const tree = isFlame ? this.tree(inputById("invert").checked, "") :
                               this.tree(this.tab === "up", query);
        const matches = this.matches(tree.stacks, query);
        const {foldedBelow} = tree.stacks;
        const {subject} = this.chosen();
        (isFlame ? this.flame : this.tab === "up" ? this.up : this.down).show(tree, matches);
        byId("found").textContent =
            matches ? `${this.matchedShare(tree, matches, query)} matched` : "";
        byId("note").textContent = !tree.whole ?
            `There ${this.report.isDiff ? "is" : "are"} no ${
                subject}. Choose another figure above.` :
            !tree.root.weight ?
            "No stack matches." :
            foldedBelow ?
            `Calls below ${Number((100 * foldedBelow).toPrecision(2))}% of every metric are ` +
                "under [folded], to keep this page small. Totals are whole." :
            "";
    }
}

/** @returns {void} */
function openPage() {
    const dark = window.matchMedia("(prefers-color-scheme: dark)");
    const followSystem = () => document.documentElement.classList.toggle("dark", dark.matches);
    dark.addEventListener("change", followSystem);
    followSystem();
    byId("fallback").remove();
    byId("page").hidden = false;
    /** @type {ReportData} */
    const report = JSON.parse(String(byId("data").textContent));
    METRICS.push(...report.metricTable);
    showScan(report.scan, report.isDiff);
    new Page(report);
}

openPage();
