"use strict";
// Names of functions, for the flame graph and the report alike.

/**
 * Leaves out what stands between `open` and `close`, unless it is part of an operator's name.
 * @param {string} name
 * @param {string} open
 * @param {string} close
 * @param {number} spared how many outer levels stay
 * @returns {string}
 */
function withoutBracketed(name, open, close, spared) {
    let kept = "";
    let depth = 0;
    for (const letter of name) {
        const opens =
            letter === open && (depth > spared || !/(operator<?|^|::)$/.test(kept.slice(-9)));
        if (letter === close && depth > 0) depth--;
        if (depth <= spared) kept += opens && depth === spared ? `${open}…` : letter;
        if (opens) depth++;
    }
    return depth ? name : kept;
}

/**
 * @param {string} name
 * @returns {string} "+0x1f" for a frame that is known only by its place in a module, else ""
 */
function offsetOf(name) {
    return (/\+0x[0-9a-f]+$/.exec(name.slice(-20)) || [""])[0];
}

/**
 * Drops parameters, template arguments, outer scopes and the end, until the name fits.
 * @param {string} name
 * @param {number} room in letters
 * @returns {string}
 */
function fitName(name, room) {
    if (name.length <= room) return name;
    if (room < 3) return "";
    const offset = offsetOf(name);
    if (offset && offset.length < room)
        return `${name.slice(0, room - offset.length - 1)}…${offset}`;
    const leaf = /^(\[(?:\S+ [x×] )?)(.*)\]$/.exec(name);
    if (leaf && room > leaf[1].length + 4)
        return `${leaf[1]}${fitName(leaf[2], room - leaf[1].length - 1)}]`;
    let short = withoutBracketed(name, "(", ")", 0);
    if (short.length > room) short = withoutBracketed(short, "<", ">", 1);
    // Of "Session in std::_Sp_counted_ptr_inplace", the user's type matters more.
    if (short.length > room) short = short.replace(/ in [^<>]*$/, "");
    if (short.length > room) short = withoutBracketed(short, "<", ">", 0);
    if (short.length > room) short = short.replace(/\(…?\)( const)?$/, "");
    const scopes = short.split("::");
    while (scopes.length > 1 && scopes.join("::").length > room) scopes.shift();
    short = scopes.join("::");
    return short.length <= room ? short : short.slice(0, room - 1) + "…";
}

/**
 * A name matches if it holds the query, as text or as a regular expression, in any letter case.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function nameMatcher(query) {
    const text = query.toLowerCase();
    let pattern = /$./;
    try {
        pattern = new RegExp(query, "i");
    } catch (unfinished) {
        // Half an expression is still good as text.
    }
    return (name) => text !== "" && (name.toLowerCase().includes(text) || pattern.test(name));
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
