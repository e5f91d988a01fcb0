// Live bytes over time, stacked by their owners, with the peak and the marks.

/**
 * @param {number} range
 * @param {number} most
 * @param {number[]} steps rising; past the last, it is doubled
 * @returns {number} the least step that gives at most so many ticks
 */
function tickStep(range, most, steps) {
    let step = steps.find((each) => range / each <= most) || steps[steps.length - 1];
    while (range / step > most) step *= 2;
    return step;
}

const TIME_STEPS = [
    ...[1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].flatMap((unit) => [unit, 2 * unit, 5 * unit]),
    ...[10, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600].map((seconds) => seconds * 1e9),
];

/**
 * @param {Owner[]} owners
 * @param {number} rank
 * @returns {Record<string, string>} the attributes that give it its colour
 */
function ownerStyle(owners, rank) {
    return {class: rank === owners.length - 1 ? "owner rest" : "owner", style: `--rank: ${rank}`};
}

class Timeline {
    /**
     * @param {Element} picture
     * @param {ReportData} report
     * @param {(when: string) => void} onPick is given a moment in seconds, or "" for the end
     */
    constructor(picture, report, onPick) {
        this.picture = picture;
        this.report = report;
        this.onPick = onPick;
        this.kind = report.kinds[0];
        /** @type {Map<KindData, Moments>} */
        this.known = new Map();
        /** @type {Moments | null} */
        this.moments = null;
        /** @type {KindData} the same as `kind`, unless a moment is chosen */
        this.chosen = this.kind;
        /** @type {[number, number][]} */
        this.points = [];
        this.x = (/** @type {number} */ time) => time;
        this.y = (/** @type {number} */ bytes) => bytes;
        this.cursor = this.add("circle", {});
        picture.addEventListener("mousemove",
                                 (event) => this.hover(/** @type {MouseEvent} */ (event)));
        picture.addEventListener("mouseleave", () => {
            this.cursor.setAttribute("r", "0");
            showTooltip(null);
        });
        picture.addEventListener(
            "click", (event) => this.pick(this.momentUnder(/** @type {MouseEvent} */ (event))));
        byId("moment").addEventListener("click", () => onPick(""));
        window.addEventListener("keydown", (event) => this.press(event));
    }

    /**
     * @param {KindData} kind
     * @param {string} when in seconds, or "" for the end
     * @returns {KindData} what the page is to show
     */
    choose(kind, when) {
        const {history} = kind;
        const moments = history && cached(this.known, kind, () => new Moments(kind, history));
        const moment = moments && Number.isFinite(parseFloat(when)) ?
            moments.near(parseFloat(when) * 1e9) :
            undefined;
        if (kind !== this.kind || moment !== this.chosen.moment)
            this.chosen = moments && moment !== undefined ? moments.kindAt(moment) : kind;
        [this.kind, this.moments] = [kind, moments];
        return this.chosen;
    }

    /**
     * @param {number} moment past the last, it is the end
     * @returns {void}
     */
    pick(moment) {
        if (!this.moments) return;
        const {times} = this.moments;
        this.onPick(moment < times.length ? String(Math.round(times[moment] / 1e3) / 1e6) : "");
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {void}
     */
    press(event) {
        const {moments, chosen: {moment}} = this;
        if (!moments || !["[", "]"].includes(event.key) || event.metaKey ||
            eventElement(event, ".field"))
            return;
        const now = moment === undefined ? moments.times.length : moment;
        this.pick(Math.max(0, now + (event.key === "[" ? -1 : 1)));
    }

    /**
     * @param {MouseEvent} event
     * @returns {number}
     */
    momentUnder(event) {
        const x = event.clientX - this.picture.getBoundingClientRect().left;
        return this.moments ? this.moments.near((x - this.x(0)) / (this.x(1e9) - this.x(0)) * 1e9) :
                              0;
    }

    /**
     * @param {string} tag
     * @param {Record<string, string | number>} attributes
     * @param {string} [text]
     * @returns {Element}
     */
    add(tag, attributes, text = "") {
        const element = document.createElementNS(this.picture.namespaceURI, tag);
        element.textContent = text;
        return this.picture.appendChild(withAttributes(element, attributes));
    }

    /** @returns {void} */
    show() {
        const {kind} = this;
        const {width, height} = this.picture.getBoundingClientRect();
        // The points are readings at intervals, but the peak is known exactly.
        this.points =
            [...kind.timeline, ...(kind.peak[1] ? [kind.peak] : [])].sort((a, b) => a[0] - b[0]);
        const end = Math.max(1, this.report.duration, ...this.points.map(([time]) => time));
        const top = Math.max(1, ...this.points.map(([, bytes]) => bytes));
        this.x = (/** @type {number} */ time) => 62 + ((width - 74) * time) / end;
        this.y = (/** @type {number} */ bytes) =>
            height - 22 - ((height - 44) * Math.max(0, bytes)) / top;
        this.picture.replaceChildren();
        this.drawAxes(end, top, width);

        const line =
            this.points.map(([time, bytes]) => `${this.x(time)},${this.y(bytes)}`).join(" ");
        const [from, to] = [0, this.points.length - 1].map((at) => this.x(this.points[at][0]));
        if (!this.moments)
            this.add("polygon",
                     {class: "area", points: `${from},${this.y(0)} ${line} ${to},${this.y(0)}`});
        this.drawOwners();
        this.add("polyline", {class: "line", points: line});
        this.drawMarks(width);
        this.drawMoment();

        const [x, y] = [this.x(kind.peak[0]), this.y(kind.peak[1])];
        const peak = `peak ${formatSize(kind.peak[1])} at ${formatDuration(kind.peak[0])}`;
        if (kind.peak[1]) {
            this.add("circle", {class: "peak", cx: x, cy: y, r: 4});
            this.add("text",
                     {class: "peak", x, y: y - 9, "text-anchor": x > width / 2 ? "end" : "start"},
                     peak);
        }
        this.picture.setAttribute("aria-label", `Live ${kind.name} bytes over time: ${peak}`);
        this.cursor = this.add("circle", {class: "cursor"});
    }

    /**
     * @param {(owner: Owner) => string} label
     * @returns {HTMLElement[]} a line in its colour for each owner that ever held anything
     */
    listOwners(label) {
        const owners = this.moments ? this.moments.owners : [];
        return owners.flatMap(
            (owner, rank) => owner.peak || owner.bytes.some(Boolean) ?
                [withAttributes(make("div", label(owner)), ownerStyle(owners, rank))] :
                []);
    }

    /** @returns {void} */
    drawOwners() {
        byId("owners").replaceChildren(...this.listOwners(({name}) => fitName(name, 28)));
        if (!this.moments) return;
        const {owners} = this.moments;
        const parts = this.moments.ownersAt(this.points);
        const level = this.points.map(() => 0);
        const edge = () => this.points.map(([time], at) => `${this.x(time)},${this.y(level[at])}`);
        owners.forEach((_, rank) => {
            const below = edge().reverse();
            parts.forEach((bytes, at) => level[at] += bytes[rank]);
            this.add("polygon",
                     {...ownerStyle(owners, rank), points: [...edge(), ...below].join(" ")});
        });
    }

    /** @returns {void} */
    drawMoment() {
        const {moments, chosen: {moment}} = this;
        byId("moment").hidden = moment === undefined;
        if (!moments || moment === undefined) return;
        const x = this.x(moments.times[moment]);
        byId("moment").textContent = `Showing ${formatDuration(moments.times[moment])} ×`;
        this.add("line", {class: "moment", x1: x, x2: x, y1: 16, y2: this.y(0) + 4});
    }

    /**
     * @param {number} end
     * @param {number} top
     * @param {number} width
     * @returns {void}
     */
    drawAxes(end, top, width) {
        for (let bytes = 0, step = tickStep(top, 4, [1]); bytes <= top; bytes += step) {
            const y = this.y(bytes);
            this.add("line", {class: "grid", x1: this.x(0), x2: this.x(end), y1: y, y2: y});
            this.add("text", {x: this.x(0) - 8, y: y + 4, "text-anchor": "end"}, formatSize(bytes));
        }
        const step = tickStep(end, Math.max(2, width / 110), TIME_STEPS);
        for (let time = 0; time <= end; time += step) {
            const anchor = this.x(time) > width - 30 ? "end" : "middle";
            this.add("text", {x: this.x(time), y: this.y(0) + 16, "text-anchor": anchor},
                     formatDuration(time));
        }
    }

    /**
     * @param {number} width
     * @returns {void}
     */
    drawMarks(width) {
        const rowEnds = [0, 0, 0, 0];
        for (const [name, time] of this.report.marks) {
            const x = this.x(time);
            const label = fitName(name, 24);
            const length = 7 * label.length;
            const start = x + length + 5 > width ? x - length - 5 : x + 5;
            const row = rowEnds.findIndex((rowEnd) => rowEnd < start);
            this.add("line", {class: "mark", x1: x, x2: x, y1: 20, y2: this.y(0)});
            if (row < 0) continue;
            rowEnds[row] = start + length + 5;
            const where =
                start < x ? {x: x - 5, "text-anchor": "end"} : {x: start, "text-anchor": "start"};
            this.add("text", {class: "mark", ...where, y: this.y(0) - 6 - 14 * row}, label);
        }
    }

    /**
     * @param {MouseEvent} event
     * @returns {void}
     */
    hover(event) {
        const x = event.clientX - this.picture.getBoundingClientRect().left;
        const distance = (/** @type {number} */ time) => Math.abs(this.x(time) - x);
        const [time, bytes] =
            this.points.reduce((a, b) => (distance(b[0]) < distance(a[0]) ? b : a));
        const marks = this.report.marks.filter((mark) => distance(mark[1]) < 5).slice(0, 5);
        const moment = this.momentUnder(event);
        const owners = this.listOwners(
            (owner) => `${formatSize(owner.bytes[moment])} ${fitName(owner.name, 48)}`);
        const hint = this.moments ?
            [make("div.quiet",
                  `Click to see all at ${formatDuration(this.moments.times[moment])}:`)] :
            [];
        withAttributes(this.cursor, {cx: this.x(time), cy: this.y(bytes), r: 3});
        showTooltip(event, make("b", formatSize(bytes)), ` live at ${formatDuration(time)}`,
                    ...marks.map(([name, at]) =>
                                     make("div.quiet", `mark ${name} at ${formatDuration(at)}`)),
                    ...hint, ...owners.reverse());
    }
}
