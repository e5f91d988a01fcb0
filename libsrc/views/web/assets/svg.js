// Zoom and search for the SVG flame graph. The sizes are those of svg.c.

const SVG_HINT = "Click a frame to zoom. Enter goes to the next match, Esc resets.";

/**
 * @typedef {object} SvgFrame
 * @property {Element} group
 * @property {string} name
 * @property {number} depth
 * @property {number} start the weight to its left
 * @property {number} weight
 * @property {Map<string, SvgFrame>} children by name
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
     * @param {(weight: number, way: number[]) => void} visit gets each stack that has a match, and
     *     its frames as far as the first one
     * @returns {void}
     */
    eachMatch(matches, visit) {
        const found = this.names.map(({name}) => matches(name));
        /** @type {number[]} */
        const path = [];
        for (const [weight, shared, ...frames] of this.stacks) {
            path.splice(shared, Infinity, ...frames);
            const at = path.findIndex((frame) => found[frame]);
            if (at >= 0) visit(weight, path.slice(0, at + 1));
        }
    }

    /**
     * @param {(name: string) => boolean} matches
     * @param {number} drawn the weight of the matches that were drawn
     * @param {number} whole
     * @returns {string}
     */
    share(matches, drawn, whole) {
        if (!this.stacks.length) {
            const totals = this.names.filter(({name}) => matches(name)).map(({weight}) => weight);
            return describeMatches(drawn, totals, this.isComplete, whole);
        }
        let sum = 0;
        this.eachMatch(matches, (weight) => (sum += weight));
        return `${((100 * sum) / whole).toFixed(2)}%`;
    }

    /**
     * @param {(name: string) => boolean} matches
     * @param {SvgFrame} root
     * @returns {Set<SvgFrame>} the last frame that was drawn, on the way to each match that was not
     */
    leads(matches, root) {
        const leads = new Set();
        this.eachMatch(matches, (_, way) => {
            let frame = root;
            for (const line of way) {
                const next = frame.children.get(this.names[line].name);
                if (!next) {
                    leads.add(frame);
                    return;
                }
                frame = next;
            }
        });
        return leads;
    }
}

/**
 * @param {Element} picture
 * @returns {SvgFrame[]} the root first, and a row before the next
 */
function readFrames(picture) {
    /** @type {SvgFrame[]} */
    const frames = Array.from(picture.querySelectorAll("[data-box]"), (group) => {
        const [depth, start, weight] =
            String(group.getAttribute("data-box")).split(" ").map(Number);
        const name = String(group.children[0].textContent).split("\n")[0];
        return {group, name, depth, start, weight, children: new Map()};
    });
    let parent = 0;
    for (const frame of frames.slice(1)) {
        while (frames[parent].depth < frame.depth - 1 ||
               frames[parent].start + frames[parent].weight <= frame.start)
            parent++;
        frames[parent].children.set(frame.name, frame);
    }
    return frames;
}

/**
 * @param {string} tag
 * @param {Record<string, string>} properties
 * @returns {HTMLElement}
 */
function makeHtml(tag, properties) {
    return Object.assign(document.createElementNS("http://www.w3.org/1999/xhtml", tag), properties);
}

class SvgGraph {
    /** @param {Element} picture */
    constructor(picture) {
        this.picture = picture;
        this.frames = readFrames(picture);
        /** @type {SearchData | null} read at the first search, if any frame was not drawn */
        this.searchData = null;
        /** @type {SvgFrame[]} the matches, and what leads to those not drawn; the heaviest first */
        this.stops = [];
        this.stop = -1;
        this.address = new Address({zoom: "0", search: ""}, () => this.show());
        this.input = /** @type {HTMLInputElement} */ (
            makeHtml("input", {type: "search", placeholder: "Search  /", ariaLabel: "Search"}));
        this.status = makeHtml("output", {className: "status"});
        this.hint = makeHtml("span", {className: "hint", textContent: SVG_HINT});
        this.resetButton = makeHtml("button", {textContent: "Reset zoom"});
        this.controls = picture.getElementsByTagName("foreignObject")[0];
        this.controls.append(makeHtml("div", {className: "controls"}));
        this.controls.children[0].append(this.input, this.status, this.hint, this.resetButton);
        this.listen();
        picture.removeAttribute("viewBox");
        picture.setAttribute("width", "100%");
        this.show();
    }

    /** @returns {void} */
    listen() {
        this.frames.forEach(({group, name}, index) => {
            group.addEventListener("click", () => this.change({zoom: String(index)}, true));
            group.addEventListener("mouseenter", () => {
                const amount = String(group.children[0].textContent).split("\n")[1];
                this.hint.textContent = `${amount}: ${fitName(name, 90)}`;
            });
            group.addEventListener("mouseleave", () => (this.hint.textContent = SVG_HINT));
        });
        this.input.addEventListener(
            "input", () => this.change({search: this.input.value}, !this.address.state.search));
        this.resetButton.addEventListener("click", () => this.change({zoom: "0"}, true));
        window.addEventListener("resize", () => this.zoom());
        window.addEventListener("keydown", (event) => this.press(event));
        // SVG has no sticky position.
        const top = Number(this.controls.getAttribute("y"));
        window.addEventListener(
            "scroll", () => this.controls.setAttribute("y", String(Math.max(top, window.scrollY))));
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {void}
     */
    press(event) {
        if (event.key === "Escape") {
            this.change(this.address.defaults, true);
            window.scrollTo(0, 0);
        } else if (event.key === "Enter" && event.target === this.input) {
            this.goToMatch(event.shiftKey ? -1 : 1);
        } else if (event.key === "/" && event.target !== this.input) {
            event.preventDefault();
            this.input.focus();
            this.input.select();
        }
    }

    /**
     * @param {State} changes
     * @param {boolean} isStep
     * @returns {void}
     */
    change(changes, isStep) {
        this.address.change(changes, isStep);
        if ("zoom" in changes) this.zoom();
        if ("search" in changes) this.search();
    }

    /** @returns {void} */
    show() {
        this.zoom();
        this.search();
    }

    /** @returns {void} */
    zoom() {
        const [margin, padding, row] = [12, 4, 18];
        const room = this.picture.getBoundingClientRect().width - 2 * margin;
        const focus = this.frames[Number(this.address.state.zoom)] || this.frames[0];
        let bottom = 0;
        this.resetButton.setAttribute("aria-disabled", String(focus.depth === 0));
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
            label.textContent = fitName(name, Math.floor((width - 2 * padding) / LETTER_WIDTH));
            if (width >= 2) bottom = Math.max(bottom, Number(box.getAttribute("y")) + row);
        }
        this.picture.setAttribute("height", String(bottom + margin));
    }

    /** @returns {void} */
    search() {
        const query = this.address.state.search;
        const names = document.getElementById("names");
        if (this.input.value !== query) this.input.value = query;
        if (query && names && !this.searchData) this.searchData = new SearchData(names);
        const data = query ? this.searchData : null;
        const matches = nameMatcher(
            query, (data ? [...this.frames, ...data.names] : this.frames).map(({name}) => name));
        const leads = data ? data.leads(matches, this.frames[0]) : new Set();
        const found = this.frames.filter((frame) => {
            const isFrame = frame.depth > 0 && !/^\[\d+ smaller\]$/.test(frame.name);
            frame.group.classList.toggle("lead", leads.has(frame));
            return frame.group.classList.toggle("match", isFrame && matches(frame.name));
        });
        let covered = 0;
        let end = 0;
        // A match inside another one adds nothing.
        for (const {start, weight} of found.sort((a, b) => a.start - b.start)) {
            covered += Math.max(0, start + weight - Math.max(start, end));
            end = Math.max(end, start + weight);
        }
        const whole = this.frames[0].weight;
        const share =
            data ? data.share(matches, covered, whole) : `${((100 * covered) / whole).toFixed(2)}%`;
        const isUndrawn = !found.length && data && data.names.some(({name}) => matches(name));
        this.stops = [...found.sort((a, b) => b.weight - a.weight), ...leads];
        this.stop = -1;
        this.status.textContent =
            query.trim() ? `Matched: ${share}${isUndrawn ? ", too narrow to draw" : ""}` : "";
    }

    /**
     * @param {number} step 1 for the next smaller match, -1 for the next larger
     * @returns {void}
     */
    goToMatch(step) {
        const {stops} = this;
        if (!stops.length) return;
        this.stop = this.stop < 0 ? 0 : (this.stop + step + stops.length) % stops.length;
        const frame = stops[this.stop];
        this.change({zoom: String(this.frames.indexOf(frame))}, false);
        window.scrollBy(0, frame.group.getBoundingClientRect().top - window.innerHeight / 2);
        this.hint.textContent = `${this.stop + 1} of ${stops.length}: ${fitName(frame.name, 90)}`;
    }
}

new SvgGraph(document.documentElement);
