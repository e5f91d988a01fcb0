// The data that html.c and html_stacks.c write.

/**
 * @typedef {object} StacksData
 * @property {number[]} stacks
 * @property {number[]} frames
 * @property {number[]} lines of each function in all its stacks, if `frames` had no room for them
 * @property {string[]} texts
 * @property {number} foldedBelow a share; 0 if nothing is folded
 *
 * @typedef {string | number | {percent: number} | null} Cell
 *
 * @typedef {object} TableData
 * @property {number} rowCount of which `rows` may have only the first
 * @property {[string, string][]} columns the key and the title
 * @property {Cell[][]} rows
 *
 * @typedef {object} MetricInfo a row of the table in metric.h
 * @property {boolean} isBytes else it counts blocks
 * @property {number} first of its pair: the bytes of some blocks, then their count
 * @property {number} last the same as `first` for a metric that stands alone
 * @property {string} name
 * @property {string} column its key in tables
 * @property {string} title
 * @property {string} meaning
 *
 * @typedef {object} MetricData
 * @property {number} total
 * @property {string} subject
 * @property {[string, string][]} lines
 * @property {string[]} warnings
 * @property {TableData | null} [types]
 *
 * @typedef {object} KindData
 * @property {string} name
 * @property {Record<string, TableData | null>} tables
 * @property {[number, number]} peak its time and its bytes
 * @property {[number, number][]} timeline
 * @property {HistoryData | null} history
 * @property {number} [moment] if all the rest is of that moment, and not of the end
 * @property {(MetricData | null)[]} metrics
 * @property {StacksData} down
 * @property {StacksData | null} up
 * @property {boolean} isTrimmed whether the stacks lack what the report's `trim` leaves out
 * @property {{names: [string, number[]][], isComplete: boolean} | null} totals of each function
 *
 * @typedef {object} ReportData
 * @property {string} version
 * @property {boolean} isDiff
 * @property {boolean} isSampled
 * @property {number} duration
 * @property {string} kind
 * @property {number} metric
 * @property {boolean} sizes
 * @property {boolean} types
 * @property {Trim} trim
 * @property {[string, number][]} marks
 * @property {MetricInfo[]} metricTable
 * @property {ScanData | null} scan
 * @property {KindData[]} kinds
 */

/** @type {MetricInfo[]} filled when the page opens; a metric is an index into it */
const METRICS = [];
const ROLES = ["function", "gap", "process", "type", "size"];
const FRAME_FIELDS = 6; // name, module, role, file, line, and 1 for the program's own code

/**
 * @typedef {{bytes: number, count: number, value: number}} Amount `value` is one of the other two
 *
 * @param {number} metric
 * @param {(metric: number) => number} valueOf
 * @returns {Amount} the blocks that the metric is about
 */
function amountOf(metric, valueOf) {
    const {first, last} = METRICS[metric];
    const bytes = METRICS[first].isBytes ? valueOf(first) : 0;
    const count = METRICS[last].isBytes ? 0 : valueOf(last);
    return {bytes, count, value: METRICS[metric].isBytes ? bytes : count};
}

/**
 * @param {string} text
 * @returns {number} its 32-bit FNV-1a hash
 */
function hashText(text) {
    let hash = 0x811c9dc5;
    for (let at = 0; at < text.length; at++)
        hash = Math.imul(hash ^ text.charCodeAt(at), 0x1000193);
    return hash >>> 0;
}

/** The stacks of one kind of memory. A piece is the blocks of one stack, size and type. */
class Stacks {
    /**
     * @param {StacksData} source
     * @param {boolean} isExact neither sampled nor a diff, so that one block's bytes are its size
     */
    constructor(source, isExact) {
        const data = source.stacks;
        this.data = data;
        this.texts = source.texts.slice();
        this.lines = source.lines;
        this.foldedBelow = source.foldedBelow;
        // A frame's name, its key in a tree, is an index into the texts.
        this.frames = source.frames.slice();
        // These stand for the frames of a stack when the switches hide them all.
        this.systemFrame = this.addGap("[system]");
        this.skippedFrame = this.addGap("[skipped]");
        this.roles = this.texts.map(() => -1); // stays so for a module or a file
        this.modules = new Int32Array(this.texts.length).fill(-1);
        for (let at = 0; at < this.frames.length; at += FRAME_FIELDS) {
            const [name, module, role] = this.frames.slice(at, at + 3);
            this.roles[name] = role;
            this.modules[name] = [-1, module].includes(this.modules[name]) ? module : 0;
        }

        let callCount = 0;
        this.count = 0;
        this.eachStack((shared, more, at, pieces) => {
            callCount += shared + more;
            this.count += pieces;
        });
        this.calls = new Int32Array(callCount);
        // For each piece: where its calls are, how many, and where `data` has the rest of it.
        this.first = new Int32Array(this.count);
        this.depth = new Int32Array(this.count);
        this.place = new Int32Array(this.count);
        this.unpack();
        /** @type {Map<number, number>} the text for each size that a lone block has */
        this.exactSizes = new Map();
        this.isRange = this.texts.map((text) => isExact && /^\[\d+-\d+ B\]$/.test(text));
        this.addExactSizes();
        // These stand for names in the page's address, and are the same for every kind.
        this.hashes = this.texts.map(hashText);
    }

    /**
     * @param {string} name
     * @returns {number} where `frames` has it
     */
    addGap(name) {
        const text =
            this.texts.includes(name) ? this.texts.indexOf(name) : this.texts.push(name) - 1;
        return this.frames.push(text, 0, ROLES.indexOf("gap"), 0, 0, 0) - FRAME_FIELDS;
    }

    /**
     * @param {number} file a text
     * @param {number} line 0 in a nameless function, whose `file` is the address of the call
     * @returns {string}
     */
    sourceLine(file, line) {
        return this.texts[file] + (line ? `:${line}` : "");
    }

    /**
     * @param {number} frame
     * @returns {string} as the table of callers has it with --lines
     */
    callSite(frame) {
        const [name, , , file, line] = this.frames.slice(frame, frame + FRAME_FIELDS);
        const place = this.sourceLine(file, line);
        if (!line) return offsetOf(place) ? place : this.texts[name];
        return `${this.texts[name].replace(` ${place}`, "")} ${fileName(place)}`;
    }

    /**
     * @param {(shared: number, more: number, at: number, pieces: number) => void} visit
     * @returns {void}
     */
    eachStack(visit) {
        for (let at = 0; at < this.data.length;) {
            const more = this.data[at + 1];
            const pieces = this.data[at + 2 + more];
            visit(this.data[at], more, at + 2, pieces);
            at += 3 + more + pieces * (2 + METRICS.length);
        }
    }

    /** @returns {void} */
    unpack() {
        let [before, first, piece] = [0, 0, 0];
        const [typeRole, sizeRole] = [ROLES.indexOf("type"), ROLES.indexOf("size")];
        this.eachStack((shared, more, at, pieces) => {
            this.calls.copyWithin(first, before, before + shared);
            for (let i = 0; i < more; i++)
                this.calls[first + shared + i] = FRAME_FIELDS * this.data[at + i];
            for (let i = 0; i < pieces; i++, piece++) {
                this.first[piece] = first;
                this.depth[piece] = shared + more;
                this.place[piece] = at + more + 1 + i * (2 + METRICS.length);
                this.roles[this.data[this.place[piece]]] = sizeRole;
                this.roles[this.type(piece)] = typeRole;
            }
            before = first;
            first += shared + more;
        });
    }

    /**
     * @param {number} piece
     * @param {number} metric
     * @returns {number} the size of the metric's only block in a range of sizes, or else 0
     */
    loneSize(piece, metric) {
        if (!this.isRange[this.data[this.place[piece]]]) return 0;
        const {bytes, count} = amountOf(metric, (each) => this.value(piece, each));
        return count === 1 ? bytes : 0;
    }

    /** @returns {void} */
    addExactSizes() {
        const known = new Map(this.texts.map((text, at) => [text, at]));
        for (let piece = 0; piece < this.count; piece++) {
            for (let metric = 0; metric < METRICS.length; metric = METRICS[metric].last + 1) {
                const size = this.loneSize(piece, metric);
                if (!size || this.exactSizes.has(size)) continue;
                const text = known.get(`[${size} B]`) || this.texts.push(`[${size} B]`) - 1;
                this.exactSizes.set(size, text);
                this.roles[text] = ROLES.indexOf("size");
            }
        }
    }

    /**
     * @param {number} piece
     * @param {number} metric
     * @returns {number} a text
     */
    size(piece, metric) {
        return this.exactSizes.get(this.loneSize(piece, metric)) || this.data[this.place[piece]];
    }

    /**
     * @param {number} piece
     * @returns {number} a text
     */
    type(piece) {
        return this.data[this.place[piece] + 1];
    }

    /**
     * @param {number} piece
     * @param {number} metric
     * @returns {number}
     */
    value(piece, metric) {
        return this.data[this.place[piece] + 2 + metric];
    }
}
