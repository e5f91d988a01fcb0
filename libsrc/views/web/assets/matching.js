// What a search matches, for the flame graph and the report alike.

/**
 * @param {string} name a frame's, or a call site's as the table of callers has it
 * @returns {string} without return type, template arguments, parameters, offset and line
 */
function functionOf(name) {
    const signature = name.replace(/(\+0x[0-9a-f]+)?( \S+:\d+)?( ‹.*›)?$/, "");
    const outline = withoutBracketed(withoutBracketed(signature, "(", ")", 0), "<", ">", 0);
    return withoutReturnType(outline).replace(PARAMETERS, "").replace(/<…>|\[abi:\w+\]/g, "");
}

/**
 * @param {string} query
 * @returns {(name: string) => boolean} whether it is there as text or as a regular expression
 */
function textMatcher(query) {
    const text = query.toLowerCase();
    let pattern = /$./;
    try {
        pattern = new RegExp(query, "i");
    } catch (unfinished) {
        // Half an expression is still good as text.
    }
    return (name) => name.toLowerCase().includes(text) || pattern.test(name);
}

/**
 * @param {string} query a call site
 * @returns {(name: string) => boolean} whether it names that function, template arguments and all
 */
function instanceMatcher(query) {
    const [signature] = query.split(/\+0x[0-9a-f]+| \S+:\d+$/);
    const wanted = functionOf(query);
    return (name) => name === signature ||
        (` ${signature}`.includes(` ${name}(`) && functionOf(name) === wanted);
}

/**
 * @param {string} query a call site, perhaps shortened by `fitName`
 * @returns {(name: string) => boolean} whether it names that function, in any of its instances
 */
function functionMatcher(query) {
    const wanted = functionOf(query);
    const [start, isCut] = [wanted.replace(/…$/, ""), wanted.endsWith("…")];
    const own = start.slice(start.lastIndexOf(":") + 1);
    return (name) => {
        if (!own || !name.includes(own) || (offsetOf(name) && !/[(<]|::/.test(name))) return false;
        const scoped = `::${functionOf(name)}`;
        return isCut ? scoped.includes(`::${start}`) : scoped.endsWith(`::${start}`);
    };
}

/**
 * A call in a function with no name is given by its own address, and the function by its start.
 * @param {string} query
 * @param {string[]} names
 * @returns {(name: string) => boolean} whether it is the last to start before that call
 */
function addressMatcher(query, names) {
    const module = query.slice(0, -offsetOf(query).length);
    const address = (/** @type {string} */ name) => parseInt(offsetOf(name), 16);
    const [nearest] =
        names.filter((name) => module && name === module + offsetOf(name) && offsetOf(name))
            .filter((name) => address(name) <= address(query))
            .sort((a, b) => address(b) - address(a));
    return (name) => name === nearest;
}

/**
 * A name matches if it holds the query, as text or as a regular expression, in any letter case.
 * If none does, the query is taken for a pasted call site, and matches the function that has it.
 * @param {string} typed
 * @param {string[]} names all that will be asked about
 * @returns {(name: string) => boolean}
 */
function nameMatcher(typed, names) {
    const [query] = typed.trim().split("\t");
    if (!query) return () => false;
    for (const reading of [textMatcher, instanceMatcher, functionMatcher, addressMatcher]) {
        const matches = reading(query, names);
        if (names.some(matches)) return matches;
    }
    return () => false;
}

/**
 * The share of the stacks that match a search, where some of them are folded away. It is at least
 * the total of any one name, and at most the sum of them all, since a stack may have several.
 * @param {number} shown the weight of the matches that are not folded
 * @param {number[]} totals of each name that matches, in all its stacks
 * @param {boolean} isComplete whether there is a total for every name
 * @param {number} whole
 * @returns {string} "1.77%", "1.20% to 1.95%" or "at least 1.20%"
 */
function describeMatches(shown, totals, isComplete, whole) {
    const least = totals.reduce((highest, total) => Math.max(highest, total), shown);
    const most = Math.min(whole, totals.reduce((sum, total) => sum + total, 0));
    const [from, to] = [least, most].map((part) => `${((100 * part) / whole).toFixed(2)}%`);
    if (!isComplete) return least < whole ? `at least ${from}` : from;
    return from === to ? from : `${from} to ${to}`;
}
