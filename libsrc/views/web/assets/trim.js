// The switches for --from, --skip and --own. They follow views/model/trim.c.

/** @typedef {{from: string, skip: string, own: string}} Trim `own` is "on" or "" */

/** @type {Record<string, string>} */
const POSIX_CLASSES = {
    alnum: "a-zA-Z0-9",
    alpha: "a-zA-Z",
    blank: " \\t",
    digit: "0-9",
    graph: "!-~",
    lower: "a-z",
    print: " -~",
    punct: "!-/:-@\\[-`{-~",
    space: "\\s",
    upper: "A-Z",
    xdigit: "0-9a-fA-F",
};

/**
 * @param {string} expression an extended regular expression, as the options take
 * @returns {(name: string) => boolean} half an expression is taken as text
 */
function optionMatcher(expression) {
    const list = (/** @type {string} */ inner) => inner.replace(
        /\[:(\w+):\]|[\\\]]/g, (all, name) => (name ? POSIX_CLASSES[name] || "" : `\\${all}`));
    const source = expression.replace(/\\[<>]|\\.|\[(\^?\]?(?:\[:\w+:\]|[^\]])*)\]/g,
                                      (all, inner) => (inner ? `[${list(inner)}]` :
                                                           /^\\[<>]/.test(all) ? "\\b" :
                                                                                 all));
    try {
        const pattern = new RegExp(source);
        return (name) => expression !== "" && pattern.test(name);
    } catch (unfinished) {
        return (name) => name.includes(expression);
    }
}

/**
 * @param {Stacks} stacks
 * @param {Trim} trim
 * @returns {{isRoot: Uint8Array, isHidden: Uint8Array}} by where `frames` has each
 */
function judgeFrames({frames, texts}, {from, skip, own}) {
    const [isRoot, isHidden] = [new Uint8Array(frames.length), new Uint8Array(frames.length)];
    const [roots, skipped] = [optionMatcher(from), optionMatcher(skip)];
    for (let at = 0; at < frames.length; at += FRAME_FIELDS) {
        const [name, , role, file, line, isOwn] = frames.slice(at, at + FRAME_FIELDS);
        // With --lines a name ends in its line. A nameless function goes by its call's address too.
        const names = [
            texts[name].replace(` ${texts[file]}:${line}`, ""),
            ...(file && !line ? [texts[file]] : [])
        ];
        isRoot[at] = Number(ROLES[role] !== "process" && names.some(roots));
        isHidden[at] =
            Number(ROLES[role] === "function" && ((own !== "" && !isOwn) || names.some(skipped)));
    }
    return {isRoot, isHidden};
}

/**
 * @param {Stacks} whole
 * @param {Trim} trim
 * @param {boolean} isInverted whether its stacks begin with the allocator's caller
 * @returns {Stacks} what is left; it shares its frames, texts and figures with `whole`
 */
function trimStacks(whole, trim, isInverted) {
    const {isRoot, isHidden} = judgeFrames(whole, trim);
    const roleOf = (/** @type {number} */ frame) => ROLES[whole.frames[frame + 2]];
    const isFolded = (/** @type {number} */ frame) =>
        whole.texts[whole.frames[frame]] === "[folded]";
    const calls = new Int32Array(whole.calls.length);
    const [first, depth, place] = [0, 1, 2].map(() => new Int32Array(whole.count));
    let count = 0;
    for (let piece = 0; piece < whole.count; piece++) {
        const start = whole.first[piece];
        const stack = whole.calls.slice(start, start + whole.depth[piece]);
        if (isInverted) stack.reverse();
        const root = trim.from ? stack.findIndex((frame) => isRoot[frame] === 1) : 0;
        if (root < 0) continue;
        let [end, hidesAny, showsAny] = [start, false, false];
        stack.forEach((frame, level) => {
            if (level < root && roleOf(frame) !== "process") return;
            if (!isHidden[frame]) calls[end++] = frame;
            hidesAny = hidesAny || isHidden[frame] === 1;
            showsAny =
                showsAny || (!isHidden[frame] && (roleOf(frame) === "function" || isFolded(frame)));
        });
        if (hidesAny && !showsAny) calls[end++] = trim.own ? whole.systemFrame : whole.skippedFrame;
        if (isInverted) calls.subarray(start, end).reverse();
        [first[count], depth[count], place[count]] = [start, end - start, whole.place[piece]];
        count++;
    }
    return Object.assign(Object.create(whole), {calls, first, depth, place, count});
}

/** Gives the stacks, and what follows from them, as the switches have them. */
class Trimmer {
    /**
     * @param {ReportData} report
     * @param {Address} address
     */
    constructor(report, address) {
        this.report = report;
        this.address = address;
        /** @type {Map<StacksData, Stacks>} */
        this.whole = new Map();
        /** @type {Map<string, Stacks>} */
        this.trimmed = new Map();
        /** @type {Map<Stacks, TableData>} */
        this.tables = new Map();
    }

    /**
     * @param {...(keyof Trim)} keys
     * @returns {boolean} whether any differs from the option that the page was exported with
     */
    isSwitched(...keys) {
        return keys.some((key) => this.address.state[key] !== this.report.trim[key]);
    }

    /**
     * @param {KindData} kind
     * @returns {Trim} what the export has not done already
     */
    trim(kind) {
        const left = (/** @type {keyof Trim} */ key) =>
            (kind.isTrimmed && !this.isSwitched(key) ? "" : this.address.state[key]);
        return {from: left("from"), skip: left("skip"), own: left("own")};
    }

    /**
     * @param {KindData} kind
     * @returns {boolean} whether the page leaves anything out by itself
     */
    isActive(kind) {
        return Object.values(this.trim(kind)).some(Boolean);
    }

    /**
     * @param {KindData} kind
     * @param {boolean} inverted
     * @returns {string} the same for the same stacks
     */
    key(kind, inverted) {
        return JSON.stringify(
            [kind.name, kind.moment, inverted && kind.up !== null, this.trim(kind)]);
    }

    /**
     * @param {KindData} kind
     * @param {boolean} inverted only a folded page has such stacks; the others give the usual ones
     * @returns {Stacks}
     */
    stacks(kind, inverted) {
        const {isDiff, isSampled} = this.report;
        const source = (inverted && kind.up) || kind.down;
        const whole = cached(this.whole, source, () => new Stacks(source, !isDiff && !isSampled));
        if (!this.isActive(kind)) return whole;
        return cached(this.trimmed, this.key(kind, inverted),
                      () => trimStacks(whole, this.trim(kind), source === kind.up));
    }

    /**
     * @param {KindData} kind
     * @returns {(number | null)[]} of each metric; null if the profile lacks it
     */
    totals(kind) {
        if (!this.isSwitched("from")) return kind.metrics.map((data) => data && data.total);
        const stacks = this.stacks(kind, false);
        return kind.metrics.map((data, metric) => {
            let sum = 0;
            for (let piece = 0; piece < stacks.count; piece++) sum += stacks.value(piece, metric);
            return data && sum;
        });
    }

    /**
     * @param {KindData} kind
     * @returns {TableData} the innermost frame that is left of each stack, with its line
     */
    callers(kind) {
        const stacks = this.stacks(kind, true);
        return cached(this.tables, stacks, () => {
            /** @type {Map<number, number[]>} */
            const sums = new Map();
            for (let piece = 0; piece < stacks.count; piece++) {
                const frame =
                    stacks.calls[stacks.first[piece] + (kind.up ? 0 : stacks.depth[piece] - 1)];
                const before = sums.get(frame) || METRICS.map(() => 0);
                sums.set(frame, before.map((sum, metric) => sum + stacks.value(piece, metric)));
            }
            const rows = Array.from(
                sums,
                ([frame,
                  values]) => [stacks.callSite(frame),
                               ...values.map((value, metric) => kind.metrics[metric] && value)]);
            /** @type {[string, string][]} */
            const columns = METRICS.map(({column, title}) => [column, title]);
            return {rowCount: rows.length, columns: [["callsite", "Callsite"], ...columns], rows};
        });
    }

    /**
     * @param {KindData} kind
     * @returns {string} where the switches fall short of the options
     */
    note(kind) {
        if (!this.isSwitched("from", "skip", "own")) return "";
        const limits = [
            kind.isTrimmed && Object.values(this.report.trim).some(Boolean) ?
                "cannot bring back what the export left out" :
                "",
            kind.up ? "cannot see into [folded], so a figure may be too low" : "",
        ].filter(Boolean);
        const remedy = "For exact figures, export again with --from, --skip or --own.";
        return limits.length ? `The switches ${limits.join(", and ")}. ${remedy}` : "";
    }
}
