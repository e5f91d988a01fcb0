// The sortable tables. Their rows are those of the `table` command.

const TABLE_PAGE = 200;

// These numbers name a row. The others are amounts, which get bars, and signs in a diff.
const NAMING_COLUMNS = ["pid", "tid", "order", "sizeof"];

/**
 * The terminal has perf kmem's headings. The page has room for the words that it uses elsewhere.
 * @param {TableData} data
 * @returns {Map<string, string>} by the column's key, in the order to show them
 */
function plainTitles({columns}) {
    const titles = new Map(METRICS.map(({column, title, isBytes, first, last}) => {
        const unit = isBytes ? " bytes" : " blocks";
        return [column, first === last ? title : title + unit];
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
    const order = Array.from(plainTitles(data).keys());
    return columns.map((_, at) => at)
        .filter((at) => !hidden.test(columns[at][0]))
        .filter((at) => !order.includes(columns[at][0]) || rows.some((row) => row[at] !== null))
        .sort((a, b) => order.indexOf(columns[a][0]) - order.indexOf(columns[b][0]));
}

/**
 * @param {Cell} cell
 * @param {boolean} isBound a bound that is missing is endless
 * @returns {number | string}
 */
function cellValue(cell, isBound) {
    if (cell === null) return isBound ? Infinity : -Infinity;
    return typeof cell === "object" ? cell.percent : cell;
}

class SortableTable {
    /**
     * @param {TableData} data
     * @param {boolean} isDiff
     * @param {boolean} isKernel
     */
    constructor(data, isDiff, isKernel) {
        this.data = data;
        this.shown = shownColumns(data, isKernel);
        this.isDiff = isDiff;
        this.metric = -1;
        this.column = -1;
        this.descending = true;
        this.limit = TABLE_PAGE;
        this.query = "";
        this.isText =
            data.columns.map((_, at) => data.rows.some((row) => typeof row[at] === "string"));
        this.largest = data.columns.map(
            (_, at) => data.rows.reduce(
                (most, row) =>
                    Math.max(most, typeof row[at] === "number" ? Math.abs(Number(row[at])) : 0),
                0));
    }

    /**
     * @param {Cell} cell
     * @param {number} column
     * @returns {HTMLElement}
     */
    makeCell(cell, column) {
        const [key] = this.data.columns[column];
        if (cell === null) return make("td");
        if (typeof cell === "string")
            return withAttributes(make("td.code.text", fitName(cell, 100)), {title: cell});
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
        const button = make("button", plainTitles(this.data).get(key) || heading);
        const title = make(this.isText[column] ? "th" : "th.number", button);
        if (column === this.column)
            title.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
        button.addEventListener("click", () => {
            this.descending = column === this.column ? !this.descending : !this.isText[column];
            this.column = column;
            this.show(this.query);
            byId("table").getElementsByTagName("button")[this.shown.indexOf(column)].focus();
        });
        return title;
    }

    /**
     * Puts the rows that have the most of the metric first. Lifetimes keep their own order.
     * @param {number} metric
     * @returns {void}
     */
    follow(metric) {
        const keys = this.data.columns.map(([key]) => key);
        if (metric === this.metric || !keys.includes("net")) return;
        this.metric = metric;
        this.column = keys.indexOf(METRICS[metric].column);
        this.descending = true;
    }

    /** @returns {Cell[][]} */
    chosenRows() {
        const matches = nameMatcher(this.query);
        const rows = this.data.rows.filter(
            (row) => !this.query || row.some((cell) => typeof cell === "string" && matches(cell)));
        if (this.column < 0) return rows;
        // A size or a lifetime is text, but the next column has its lower bound.
        const next = this.data.columns[this.column + 1];
        const column = this.column + Number(Boolean(next) && next[0].startsWith("min_"));
        return rows.sort((one, other) => {
            const [a, b] = [
                cellValue(one[column], column !== this.column),
                cellValue(other[column], column !== this.column)
            ];
            const order = Number(a > b) - Number(a < b);
            return this.descending ? -order : order;
        });
    }

    /**
     * @param {string} query
     * @returns {number} how many rows match it
     */
    show(query) {
        this.query = query;
        const {rowCount, rows: kept} = this.data;
        const rows = this.chosenRows();
        const body =
            rows.slice(0, this.limit)
                .map((row) => make("tr", ...this.shown.map((at) => this.makeCell(row[at], at))));
        const parts =
            [make("table", make("thead", make("tr", ...this.shown.map((at) => this.makeTitle(at)))),
                  make("tbody", ...body))];
        if (rows.length > this.limit) {
            const more = make("button.plain", `Show more of ${formatCount(rows.length)} rows`);
            more.addEventListener("click", () => {
                this.limit *= 3;
                this.show(this.query);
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
        return rows.length;
    }
}
