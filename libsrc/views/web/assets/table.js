// The sortable tables. Their rows are those of the `table` command.

const TABLE_PAGE = 200;
const SHORT_TEXT = 24; // letters; a column of no more is as wide as it needs to be
const LEAST_NAME = 40; // letters; with less room than this, a name goes above its figures

// These numbers name a row. The others are amounts, which get bars, and signs in a diff.
const NAMING_COLUMNS = ["pid", "tid", "order", "sizeof"];
const TYPE_COLUMNS = ["bytes", "blocks", "objects", "sizeof", "overhead", "evidence"];

/**
 * The terminal has perf kmem's headings. The page has room for the words that it uses elsewhere.
 * @param {TableData} data
 * @returns {Map<string, string>} by the column's key, in the order to show them
 */
function plainTitles({columns}) {
    const titles = new Map(METRICS.map(({column, title, isBytes, first, last}) => {
        const unit = isBytes ? " bytes" : " blocks";
        return [column, first === last ? title : title.replace(" ", "\u00a0") + unit];
    }));
    // In the table of types, "bytes" is the chosen metric.
    if (!columns.some(([key]) => key === "hit" || key === "net")) titles.clear();
    return titles.set("hit", "Allocations")
        .set("requested", "Requested bytes")
        .set("pingpong", "Freed on another CPU")
        .set("frag", "Wasted");
}

/**
 * @param {TableData} data
 * @param {boolean} isKernel
 * @returns {number[]} the columns to show, in order
 */
function shownColumns(data, isKernel) {
    const {columns, rows} = data;
    const hidden =
        isKernel ? /^(min_|max_|wrapper)/ : /^(min_|max_|wrapper|requested|pingpong|frag)/;
    const order = columns[0][0] === "type" ? TYPE_COLUMNS : Array.from(plainTitles(data).keys());
    return columns.map((_, at) => at)
        .filter((at) => !hidden.test(columns[at][0]))
        .filter((at) => !order.includes(columns[at][0]) || rows.some((row) => row[at] !== null))
        .sort((a, b) => order.indexOf(columns[a][0]) - order.indexOf(columns[b][0]));
}

class SortableTable {
    /**
     * @param {TableData} data
     * @param {boolean} isDiff
     * @param {boolean} isKernel
     * @param {(sort: string) => void} onSort it is for this to call `show`
     */
    constructor(data, isDiff, isKernel, onSort) {
        this.data = data;
        this.keys = data.columns.map(([key]) => key);
        this.shown = shownColumns(data, isKernel);
        this.isDiff = isDiff;
        this.onSort = onSort;
        this.column = -1;
        this.descending = true;
        this.limit = TABLE_PAGE;
        const most = (/** @type {(cell: Cell) => number} */ measure) => this.keys.map(
            (_, at) => data.rows.reduce((largest, row) => Math.max(largest, measure(row[at])), 0));
        this.longest = most((cell) => (typeof cell === "string" ? cell.length : 0));
        this.largest = most((cell) => (typeof cell === "number" ? Math.abs(cell) : 0));
        /** The columns that share the room which the figures leave. The first holds the names. */
        this.wide = this.shown.filter((at) => this.longest[at] > SHORT_TEXT);
    }

    /**
     * @param {Cell} cell
     * @param {number} column
     * @returns {HTMLElement} empty in a wide column, which is for `fit` to fill
     */
    makeCell(cell, column) {
        const key = this.keys[column];
        if (this.wide.includes(column))
            return withAttributes(make("td.code.text.wide"), {title: String(cell)});
        if (cell === null) return make("td");
        if (typeof cell === "string") return make("td.code.text", cell);
        if (typeof cell === "object") return make("td.number", `${cell.percent.toFixed(2)}%`);
        if (NAMING_COLUMNS.includes(key))
            return make("td.number", key.endsWith("id") ? String(cell) : formatCount(cell));
        return withBar(make("td.number", formatCount(cell, this.isDiff)),
                       cell / this.largest[column]);
    }

    /**
     * @param {number} column
     * @returns {HTMLElement}
     */
    makeTitle(column) {
        const [key, heading] = this.data.columns[column];
        const button = withAttributes(make("button", plainTitles(this.data).get(key) || heading),
                                      {id: `sort-${key}`});
        const title = make(this.longest[column] ? "th" : "th.number", button);
        const descends = column === this.column ? !this.descending : !this.longest[column];
        title.classList.toggle("wide", this.wide.includes(column));
        if (column === this.column)
            title.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
        button.addEventListener("click", () => this.onSort(`${descends ? "-" : ""}${key}`));
        return title;
    }

    /**
     * @param {Cell[]} row
     * @returns {number | string} what it is sorted by; in a diff, a change counts by its size
     */
    sortValue(row) {
        // A size or a lifetime is text, but the next column has its lower bound, unless endless.
        const hasBound = (this.keys[this.column + 1] || "").startsWith("min_");
        const cell = row[this.column + Number(hasBound)];
        if (cell === null) return hasBound ? Infinity : -Infinity;
        if (typeof cell === "object") return cell.percent;
        return typeof cell === "number" && this.isDiff ? Math.abs(cell) : cell;
    }

    /**
     * @param {string} query
     * @returns {Cell[][]}
     */
    chosenRows(query) {
        const textsOf = (/** @type {Cell[]} */ row) =>
            row.filter((cell) => typeof cell === "string").map(String);
        const matches = nameMatcher(query, this.data.rows.flatMap(textsOf));
        const rows = this.data.rows.filter((row) => !query || textsOf(row).some(matches));
        if (this.column < 0) return rows;
        return rows.sort((one, other) => {
            const [a, b] = [this.sortValue(one), this.sortValue(other)];
            const order = Number(a > b) - Number(a < b);
            return this.descending ? -order : order;
        });
    }

    /**
     * No figure is ever cut or out of view. Names take the room that is left, or a line of their
     * own.
     * @param {HTMLTableElement} table on the page, with its wide columns still empty
     * @param {Cell[][]} rows
     * @returns {void}
     */
    fit(table, rows) {
        const whole = byId("table").clientWidth;
        const widths = Array.from(
            table.rows[0].cells,
            (cell) => (cell.matches(".wide") ? 0 : Math.ceil(cell.getBoundingClientRect().width)));
        const left = widths.reduce((rest, width) => rest - width, whole);
        const letters = (/** @type {number} */ width) => Math.floor((width - 12) / LETTER_WIDTH);
        const share = left / Math.max(1, this.wide.length);
        const isStacked = left < 0 ||
            this.wide.some((at) => letters(share) < Math.min(LEAST_NAME, this.longest[at]));
        const names = fitNames(rows.map((row) => String(row[this.wide[0]])),
                               () => letters(isStacked ? whole : share));
        table.className = isStacked ? "stacked" : "fitted";
        Array.from(table.rows).forEach(({cells}, line) => this.shown.forEach((column, at) => {
            const isWide = this.wide.includes(column);
            if (isWide && line)
                cells[at].append(column === this.wide[0] ? names[line - 1] :
                                                           String(rows[line - 1][column]));
            if (isWide || isStacked)
                cells[at].style.width = `${!isWide ? widths[at] : isStacked ? whole : share}px`;
        }));
    }

    /**
     * @param {Cell[][]} rows
     * @returns {void}
     */
    draw(rows) {
        const {rowCount, rows: kept} = this.data;
        const focused = byId("table").querySelector(":focus");
        const first = rows.slice(0, this.limit);
        const body =
            first.map((row) => make("tr", ...this.shown.map((at) => this.makeCell(row[at], at))));
        const table =
            make("table", make("thead", make("tr", ...this.shown.map((at) => this.makeTitle(at)))),
                 make("tbody", ...body));
        const parts = [table];
        if (rows.length > this.limit) {
            const more = withAttributes(
                make("button.plain", `Show more of ${formatCount(rows.length)} rows`),
                {id: "more"});
            more.addEventListener("click", () => {
                this.limit *= 3;
                this.draw(rows);
            });
            parts.push(make("p.note", more));
        }
        if (kept.length < rowCount) {
            parts.push(
                make("p.note",
                     `This page holds the first ${formatCount(kept.length)} of ` +
                         `${formatCount(rowCount)} rows. The table command prints them all.`));
        }
        byId("table").replaceChildren(...parts);
        this.fit(/** @type {HTMLTableElement} */ (table), first);
        if (focused) (byId(focused.id) || byId("table")).focus({preventScroll: true});
    }

    /**
     * @param {string} query
     * @param {string} sort a column's key, after a "-" if the largest come first
     * @param {number} metric without `sort`, the order of a table that has every metric
     * @returns {number} how many rows match
     */
    show(query, sort, metric) {
        const order = sort || (this.keys.includes("net") ? `-${METRICS[metric].column}` : "");
        this.column = this.keys.indexOf(order.replace(/^-/, ""));
        this.descending = order.startsWith("-");
        const rows = this.chosenRows(query);
        this.draw(rows);
        return rows.length;
    }
}
