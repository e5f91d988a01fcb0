// The state of a page, kept in its address so that Back, a reload and a link all lead to it.

/** @typedef {Record<string, string>} State */

class Address {
    /**
     * @param {State} defaults every key; the address holds only what differs from these
     * @param {() => void} onTravel called when Back, Forward or a link has changed the state
     */
    constructor(defaults, onTravel) {
        this.defaults = defaults;
        this.state = this.read();
        /** @type {number[]} when the address was last written */
        this.writes = [];
        this.timer = 0;
        window.addEventListener("popstate", () => {
            clearTimeout(this.timer);
            this.state = this.read();
            onTravel();
        });
    }

    /** @returns {State} */
    read() {
        const given = new URLSearchParams(location.hash.slice(1));
        return Object.fromEntries(
            Object.entries(this.defaults)
                .map(([key, value]) => [key, given.has(key) ? String(given.get(key)) : value]));
    }

    /**
     * @param {State} changes
     * @param {boolean} isStep whether Back undoes it by itself
     * @returns {void}
     */
    change(changes, isStep) {
        if (Object.entries(changes).every(([key, value]) => this.state[key] === value)) return;
        Object.assign(this.state, changes);
        this.write(isStep);
    }

    /**
     * @param {boolean} isStep
     * @returns {void}
     */
    write(isStep) {
        // Browsers refuse more than 200 writes in 10 s, which a key that is held down would make.
        this.writes = this.writes.filter((time) => performance.now() - time < 10000);
        clearTimeout(this.timer);
        if (!isStep && this.writes.length > 150) {
            this.timer = setTimeout(() => this.write(false), 500);
            return;
        }
        const changed =
            Object.entries(this.state).filter(([key, value]) => value !== this.defaults[key]);
        this.writes.push(performance.now());
        history[isStep ? "pushState" : "replaceState"](null, "",
                                                       `#${new URLSearchParams(changed)}`);
    }
}
