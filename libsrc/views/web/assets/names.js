"use strict";
// Names of functions, for the flame graph and the report alike.

/** The width in pixels of a letter of a name. */
const LETTER_WIDTH = 7.23;

/** What ends a signature, once `withoutBracketed` has emptied its brackets. */
const PARAMETERS = /(?<!operator)\(…?\)( const| volatile| &&?| \[clone [^\]]*\])*$/;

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
 * @param {string} name with its parameters and template arguments already left out
 * @returns {string} without the return type that a template's symbol begins with
 */
function withoutReturnType(name) {
    const head =
        name.replace(/\boperator\b.*|\(…?\).*/, "")
            .replace(/\(anonymous namespace\)|^<.*>|\{.*\}/g, (part) => "_".repeat(part.length));
    return head.length < name.length ? name.slice(head.lastIndexOf(" ") + 1) : name;
}

/**
 * Drops parameters, template arguments, outer scopes and the end, until the name fits. So the
 * function's own name is the last thing to go.
 * @param {string} name
 * @param {number} room in letters
 * @returns {string}
 */
function fitName(name, room) {
    if (name.length <= room) return name;
    if (room < 3) return "";
    const [suffix] = /(\+0x[0-9a-f]+)?( \S+:\d+)?$/.exec(name.slice(-200)) || [""];
    const isPlain = !/[(<]|::/.test(name);
    if (suffix && suffix.length + (isPlain ? 2 : 12) < room)
        return fitName(name.slice(0, -suffix.length), room - suffix.length) + suffix;
    if (suffix && !isPlain) return fitName(name.slice(0, -suffix.length), room);
    const leaf = /^(\[(?:\S+ [x×] )?)(.*)\]$/.exec(name);
    if (leaf && room > leaf[1].length + 4)
        return `${leaf[1]}${fitName(leaf[2], room - leaf[1].length - 1)}]`;
    let short = withoutBracketed(name, "(", ")", 0);
    if (short.length > room) short = withoutBracketed(short, "<", ">", 1);
    // Of "Session in std::_Sp_counted_ptr_inplace", the user's type matters more.
    if (short.length > room) short = short.replace(/ in [^<>]*$/, "");
    if (short.length > room) short = withoutReturnType(withoutBracketed(short, "<", ">", 0));
    if (short.length > room) short = short.replace(PARAMETERS, "");
    const scopes = short.split("::");
    while (scopes.length > 1 && scopes.join("::").length > room) scopes.shift();
    short = scopes.join("::");
    return short.length <= room ? short : short.slice(0, room - 1) + "…";
}

/**
 * @param {string} name
 * @param {string[]} others
 * @returns {string} the end of the name, from the word in which it leaves the last of the others
 */
function distinctEnd(name, others) {
    let at = 0;
    for (const other of others) {
        let same = 0;
        while (same < name.length && name[same] === other[same]) same++;
        if (other !== name) at = Math.max(at, same);
    }
    const earliest = Math.max(0, at - 8);
    while (at > earliest && /\w\w/.test(name.slice(at - 1, at + 1))) at--;
    return name.slice(at).trimStart();
}

/**
 * Fits the names of a list. Where two would read the same, each is followed by what sets it apart.
 * @param {string[]} names
 * @param {(index: number) => number} roomOf in letters
 * @returns {string[]}
 */
function fitNames(names, roomOf) {
    const labels = names.map((name, at) => fitName(name, roomOf(at)));
    /** @type {Map<string, Set<string>>} */
    const byLabel = new Map();
    labels.forEach((label, at) =>
                       byLabel.set(label, (byLabel.get(label) || new Set()).add(names[at])));
    return labels.map((label, at) => {
        const twins = Array.from(byLabel.get(label) || []);
        if (twins.length < 2 || label === names[at]) return label;
        const hint = distinctEnd(names[at], twins).slice(0, Math.min(24, roomOf(at) / 3));
        return `${fitName(names[at], roomOf(at) - hint.length - 3)} ‹${hint}›`;
    });
}
