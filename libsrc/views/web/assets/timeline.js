// Live bytes over time, with the peak and the marks.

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

class Timeline {
    /**
     * @param {Element} picture
     * @param {ReportData} report
     */
    constructor(picture, report) {
        this.picture = picture;
        this.report = report;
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

    /**
     * @param {KindData} kind
     * @returns {void}
     */
    show(kind) {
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
        this.add("polygon",
                 {class: "area", points: `${from},${this.y(0)} ${line} ${to},${this.y(0)}`});
        this.add("polyline", {class: "line", points: line});
        this.drawMarks(width);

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
        withAttributes(this.cursor, {cx: this.x(time), cy: this.y(bytes), r: 3});
        showTooltip(event, make("b", formatSize(bytes)), ` live at ${formatDuration(time)}`,
                    ...marks.map(([name, at]) =>
                                     make("div.quiet", `mark ${name} at ${formatDuration(at)}`)));
    }
}
