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

/**
 * @param {ReportData} report
 * @returns {State} a control's key is its name, and a box that is not ticked is ""
 */
function firstState({kind, metric, sizes, types, trim}) {
    const {first} = METRICS[metric];
    return {
        kind,
        measure: METRICS[first].name,
        unit: metric === first ? "bytes" : "blocks",
        when: "",
        tab: "flame",
        invert: "",
        sizes: sizes ? "on" : "",
        types: types ? "on" : "",
        ...trim,
        ...Object.fromEntries(Object.keys(TABS).map((tab) => [`sort-${tab}`, ""])),
        ...NO_PLACE,
    };
}

class Page {
    /** @param {ReportData} report */
    constructor(report) {
        this.report = report;
        this.address = new Address(firstState(report), () => this.arrive());
        this.kind = report.kinds[0];
        this.metric = report.metric;
        /** @type {Map<TableData, SortableTable>} */
        this.tables = new Map();
        this.timeline = new Timeline(byId("timeline"), report,
                                     (when) => this.change({when, measure: METRICS[0].name}, true));
        this.addControls();
        this.readState();
        this.trimmer = new Trimmer(report, this.address);
        this.explorer = new Explorer(this.trimmer, this.kind, this.metric);
        this.listen();
        this.arrive();
    }

    /** @returns {void} */
    addControls() {
        const {report} = this;
        byId("kinds").append(...report.kinds.map(({name}) => makeChoice("kind", name, name)));
        byId("kinds").hidden = report.kinds.length < 2;
        METRICS.forEach(({name, title, meaning, first}, metric) => {
            if (metric !== first) return;
            const card = makeChoice("measure", String(metric), make("span.title", title), make("b"),
                                    make("span.quiet"));
            byId("measures").append(withAttributes(card, {title: meaning}));
            inputById(`measure-${metric}`).value = name;
        });
        byId("tabs").append(
            ...Object.entries(TABS).map(([tab, title]) => makeChoice("tab", tab, title)));
        byId("page").classList.toggle("diff", report.isDiff);
        byId("version").textContent = `memscope ${report.version}`;
    }

    /** @returns {void} */
    listen() {
        byId("page").addEventListener(
            "input", (event) => this.choose(/** @type {HTMLInputElement} */ (event.target)));
        byId("reset").addEventListener("click", () => this.change({zoom: "", zoomUp: ""}, true));
        byId("next").addEventListener("click", () => this.explorer.goToMatch(1));
        byId("theme").addEventListener("click",
                                       () => document.documentElement.classList.toggle("dark"));
        window.addEventListener("resize", () => this.showAll());
        window.addEventListener("keydown", (event) => this.press(event));
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {void}
     */
    press(event) {
        if (event.key === "Escape") {
            this.change(NO_PLACE, true);
            if (byId("view").getBoundingClientRect().top < 0)
                window.scrollTo(0, byId("view").offsetTop);
        } else if (event.key === "Enter" && event.target === byId("search")) {
            if (!this.tableData(this.address.state.tab))
                this.explorer.goToMatch(event.shiftKey ? -1 : 1);
        } else if (event.key === "/" && !eventElement(event, ".field")) {
            inputById("search").focus();
            inputById("search").select();
        } else {
            return;
        }
        event.preventDefault();
    }

    /**
     * @param {HTMLInputElement} input
     * @returns {void}
     */
    choose(input) {
        const {name, type, checked, value} = input;
        // Back undoes what was typed as a whole.
        const isStep = !input.matches(".field") || !this.address.state[name] || !value;
        this.change({[name]: type === "checkbox" && !checked ? "" : value}, isStep);
        if (name === "tab" && !this.tableData(value)) this.explorer.reveal(0);
    }

    /**
     * @param {State} changes
     * @param {boolean} isStep whether Back undoes it by itself
     * @returns {void}
     */
    change(changes, isStep) {
        this.address.change(changes, isStep);
        this.showAll();
    }

    /**
     * Shows what the address says, after a load, Back or Forward.
     * @returns {void}
     */
    arrive() {
        this.showAll();
        this.explorer.scrollToSelection();
    }

    /**
     * An address may ask for what this profile lacks, and then gets the page's first choice.
     * @returns {void}
     */
    readState() {
        const {report, address: {state}} = this;
        const kindNamed = (/** @type {string} */ wanted) =>
            report.kinds.find(({name}) => name === wanted);
        this.kind = kindNamed(state.kind) || kindNamed(report.kind) || report.kinds[0];
        const asked = METRICS.findIndex(({name}) => name === state.measure);
        const {first, last} = METRICS[this.kind.metrics[asked] ? asked : report.metric];
        this.metric = state.unit === "blocks" && this.kind.metrics[last] ? last : first;
        this.kind = this.timeline.choose(this.kind, first === 0 ? state.when : "");
        if (!this.hasTab(state.tab)) state.tab = "flame";
    }

    /**
     * @param {string} tab
     * @returns {boolean}
     */
    hasTab(tab) {
        return ["flame", "down", "up"].includes(tab) ||
            (Object.keys(TABS).includes(tab) && this.tableData(tab) !== null);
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
    showControls() {
        const {state} = this.address;
        const {first, last, isBytes} = METRICS[this.metric];
        const unit = isBytes ? "bytes" : "blocks";
        for (const tab of Object.keys(TABS))
            /** @type {HTMLElement} */ (byId(`tab-${tab}`).parentElement).hidden =
                !this.hasTab(tab);
        for (const id of [`kind-${this.kind.name}`, `measure-${first}`, `unit-${unit}`,
                          `tab-${state.tab}`])
            inputById(id).checked = true;
        for (const input of byId("view").querySelectorAll("input")) {
            if (input.type === "checkbox") input.checked = state[input.name] !== "";
            if (input.matches(".field") && input.value !== state[input.name])
                input.value = state[input.name];
        }
        inputById("unit-bytes").disabled = !METRICS[first].isBytes;
        inputById("unit-blocks").disabled = METRICS[last].isBytes || !this.kind.metrics[last];
    }

    /** @returns {void} */
    showAll() {
        this.readState();
        const {kind, address: {state}} = this;
        const isTrimmed = state.tab === "caller" && this.trimmer.isSwitched("from", "skip", "own");
        const data = isTrimmed ? this.trimmer.callers(kind) : this.tableData(state.tab);
        this.showControls();
        showSummary(kind, this.chosen());
        // A moment has only the live metrics. The others are those of the end.
        const [now, atEnd] = [kind, this.timeline.kind].map((each) => this.trimmer.totals(each));
        showMeasures(now.map((total, at) => (total === null ? atEnd[at] : total)),
                     this.report.isDiff);
        byId("history").hidden = !kind.timeline.length;
        if (kind.timeline.length) this.timeline.show();
        byId("view").dataset.tab = data ? "table" : state.tab;
        showTooltip(null);
        if (data)
            this.showTable(data);
        else
            this.explorer.show(kind, this.metric);
        document.documentElement.style.setProperty("--bar", `${byId("bar").offsetHeight}px`);
    }

    /**
     * @param {TableData} data
     * @returns {void}
     */
    showTable(data) {
        const {state} = this.address;
        const [query, sortKey] = [state.search.trim(), `sort-${state.tab}`];
        const table =
            cached(this.tables, data,
                   () => new SortableTable(data, this.report.isDiff, this.isKernel(),
                                           (sort) => this.change({[sortKey]: sort}, true)));
        const found = table.show(query, state[sortKey], this.metric);
        byId("found").textContent =
            query ? `Rows: ${formatCount(found)} of ${formatCount(data.rows.length)}` : "";
        byId("next").hidden = true;
        byId("note").textContent = this.tableNotes(state.tab).join(" ");
    }

    /**
     * @param {string} tab
     * @returns {string[]}
     */
    tableNotes(tab) {
        if (tab === "caller") return [this.trimmer.note(this.kind)];
        const notes = this.trimmer.isSwitched("from") ? ["This table does not follow From."] : [];
        if (tab !== "type") return notes;
        notes.push(`Types of the ${this.chosen().subject}. An array is one block of many objects.`);
        if (!this.isKernel())
            notes.push("What debug information (-g) does not prove is [unknown].");
        return notes;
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
