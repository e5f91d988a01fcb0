"use strict";
// Names of functions, for the flame graph and the report alike.

/**
 * Leaves out what stands between `open` and `close`, unless it is part of an operator's name.
 * @param {string} name
 * @param {string} open
 * @param {string} close
 * @returns {string}
 */
function withoutBracketed(name, open, close) {
    let kept = "";
    let depth = 0;
    for (const letter of name) {
        const opens = letter === open && (depth > 0 || !/(operator<?|^|::)$/.test(kept.slice(-9)));
        if (opens && depth++ === 0)
            kept += open + "…" + close;
        else if (letter === close && depth > 0)
            depth--;
        else if (depth === 0)
            kept += letter;
    }
    return depth ? name : kept;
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
    let short = withoutBracketed(name, "(", ")");
    if (short.length > room) short = withoutBracketed(short, "<", ">");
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
