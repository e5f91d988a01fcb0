// Zoom and search for the SVG flame graph. The sizes are those of svg.c.

/**
 * @typedef {object} SvgFrame
 * @property {Element} group
 * @property {string} name
 * @property {number} depth
 * @property {number} start the weight to its left
 * @property {number} weight
 */

/**
 * @param {string} id of an element that svg_search.c wrote
 * @returns {string[]} none if it is not there
 */
function metadataLines(id) {
    const element = document.getElementById(id);
    return element ? String(element.textContent).split("\n").slice(0, -1) : [];
}

/** What svg_search.h describes: every frame, drawn or not. */
class SearchData {
    /** @param {Element} names */
    constructor(names) {
        this.isComplete = names.getAttribute("data-complete") === "yes";
        this.names = metadataLines("names").map((line) => {
            const space = line.indexOf(" ");
            return {weight: Number(line.slice(0, space)), name: line.slice(space + 1)};
        });
        this.stacks = metadataLines("stacks").map(
            (line) => line.split(" ").map((number) => parseInt(number, 36)));
    }

    /**
     * @param {(name: string) => boolean} matches
     * @param {number} drawn the weight of the matches that were drawn
     * @param {number} whole
     * @returns {string}
     */
    share(matches, drawn, whole) {
        const found = this.names.map(({name}) => matches(name));
        if (!this.stacks.length) {
            const totals = this.names.filter((_, at) => found[at]).map(({weight}) => weight);
            return describeMatches(drawn, totals, this.isComplete, whole);
        }
        let sum = 0;
        let matchLevel = Infinity; // of the outermost match in the latest stack
        for (const [weight, shared, ...frames] of this.stacks) {
            if (matchLevel >= shared) {
                const at = frames.findIndex((frame) => found[frame]);
                matchLevel = at < 0 ? Infinity : shared + at;
            }
            if (matchLevel < Infinity) sum += weight;
        }
        return `${((100 * sum) / whole).toFixed(2)}%`;
    }
}

class SvgGraph {
    /** @param {Element} picture */
    constructor(picture) {
        this.picture = picture;
        /** @type {SvgFrame[]} */
        this.frames = Array.from(picture.querySelectorAll("[data-box]"), (group) => {
            const [depth, start, weight] =
                String(group.getAttribute("data-box")).split(" ").map(Number);
            const name = String(group.children[0].textContent).split("\n")[0];
            return {group, name, depth, start, weight};
        });
        /** @type {SearchData | null} read at the first search, if any frame was not drawn */
        this.searchData = null;
        this.focus = this.frames[0];
        this.status = picture.getElementsByClassName("status")[0];
        this.restingStatus = "Click a frame to zoom. / searches, Esc resets.";
        this.input = /** @type {HTMLInputElement} */ (this.html("input"));
        this.resetButton = this.html("button");
        this.controls = document.createElementNS(picture.namespaceURI, "foreignObject");
        this.addControls();
        this.listen();
        picture.removeAttribute("viewBox");
        picture.setAttribute("width", "100%");
        this.status.textContent = this.restingStatus;
        this.zoom(this.focus);
    }

    /**
     * @param {string} tag
     * @returns {HTMLElement}
     */
    html(tag) {
        return document.createElementNS("http://www.w3.org/1999/xhtml", tag);
    }

    /** @returns {void} */
    addControls() {
        const bar = this.html("div");
        bar.className = "controls";
        this.input.type = "search";
        this.input.placeholder = "Search";
        this.input.setAttribute("aria-label", "Search");
        this.resetButton.textContent = "Reset zoom";
        bar.append(this.resetButton, this.input);
        this.controls.setAttribute("y", "4");
        this.controls.setAttribute("width", "320");
        this.controls.setAttribute("height", "32");
        this.controls.append(bar);
        this.picture.append(this.controls);
    }

    /** @returns {void} */
    listen() {
        for (const frame of this.frames) {
            frame.group.addEventListener("click", () => this.zoom(frame));
            frame.group.addEventListener("mouseenter", () => {
                const amount = String(frame.group.children[0].textContent).split("\n")[1];
                this.status.textContent = `${fitName(frame.name, 90)}: ${amount}`;
            });
            frame.group.addEventListener("mouseleave", () => {
                this.status.textContent = this.restingStatus;
            });
        }
        this.input.addEventListener("input", () => this.search());
        this.resetButton.addEventListener("click", () => this.zoom(this.frames[0]));
        window.addEventListener("resize", () => this.zoom(this.focus));
        window.addEventListener("keydown", (event) => {
            if (event.key === "Escape") {
                this.input.value = "";
                this.search();
                this.zoom(this.frames[0]);
            } else if (event.key === "/" && event.target !== this.input) {
                event.preventDefault();
                this.input.focus();
            }
        });
    }

    /**
     * @param {SvgFrame} focus
     * @returns {void}
     */
    zoom(focus) {
        const [margin, padding, letterWidth] = [12, 4, 7.23];
        const room = this.picture.getBoundingClientRect().width - 2 * margin;
        this.focus = focus;
        this.resetButton.hidden = focus.depth === 0;
        this.controls.setAttribute("x", String(room + margin - 317));
        for (const {group, name, depth, start, weight} of this.frames) {
            const from = Math.max(start, focus.start);
            const to = Math.min(start + weight, focus.start + focus.weight);
            group.classList.toggle("hidden", to <= from);
            if (to <= from) continue;
            const x = margin + (room * (from - focus.start)) / focus.weight;
            const width = (room * (to - from)) / focus.weight;
            const [, box, label] = Array.from(group.children);
            group.classList.toggle("ancestor", depth < focus.depth);
            box.setAttribute("x", x.toFixed(2));
            box.setAttribute("width", width.toFixed(2));
            label.setAttribute("x", (x + padding).toFixed(2));
            label.textContent = fitName(name, Math.floor((width - 2 * padding) / letterWidth));
        }
    }

    /** @returns {void} */
    search() {
        const matches = nameMatcher(this.input.value);
        const found = this.frames.filter(({group, name, depth}) => {
            const isFrame = depth > 0 && !/^\[\d+ smaller\]$/.test(name);
            return group.classList.toggle("match", isFrame && matches(name));
        });
        let covered = 0;
        let end = 0;
        // A match inside another one adds nothing.
        for (const {start, weight} of found.sort((a, b) => a.start - b.start)) {
            covered += Math.max(0, start + weight - Math.max(start, end));
            end = Math.max(end, start + weight);
        }
        const whole = this.frames[0].weight;
        const names = document.getElementById("names");
        if (names && !this.searchData) this.searchData = new SearchData(names);
        const share = this.searchData ? this.searchData.share(matches, covered, whole) :
                                        `${((100 * covered) / whole).toFixed(2)}%`;
        this.restingStatus = this.input.value ? `Matched: ${share}` : "";
        this.status.textContent = this.restingStatus;
    }
}

new SvgGraph(document.documentElement);
