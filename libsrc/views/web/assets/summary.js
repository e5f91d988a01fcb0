// The top of the page: what was profiled, and the total of each metric.

/**
 * @param {KindData} kind
 * @param {MetricData} metric
 * @returns {void}
 */
function showSummary(kind, {lines, warnings}) {
    const command = lines.find(([label]) => label === "Command");
    const title = command ? command[1] : `${kind.name} memory`;
    const [program] = title.split(" ");
    const inCards = ["Command", "Kind", ...METRICS.map((metric) => metric.title)];
    document.title = `${fitName(title, 60)} · memscope`;
    withAttributes(byId("title"), {title})
        .replaceChildren(program, make("span.quiet", title.slice(program.length)));
    byId("facts").replaceChildren(
        ...lines
            .filter(([label, text]) => !inCards.includes(label) ||
                        (label === "Live" && /older|at exit/.test(text)))
            .map(([label, text]) => make("div", make("dt", label), make("dd", text))));
    byId("warnings")
        .replaceChildren(...warnings.map((text) => make("li", make("b", "Warning: "), text)));
}

/**
 * @param {(number | null)[]} totals of each metric; null if the profile lacks it
 * @param {boolean} isDiff
 * @returns {void}
 */
function showMeasures(totals, isDiff) {
    METRICS.forEach(({first, last, isBytes}, metric) => {
        if (metric !== first) return;
        const card = /** @type {HTMLElement} */ (byId(`measure-${metric}`).parentElement);
        const [, , figure, below] = Array.from(card.children);
        const [total, blocks] = [totals[first], totals[last]];
        card.hidden = total === null;
        if (total === null) return;
        const unit = isBytes ? "B" : blocksWord(total);
        figure.textContent = (isBytes ? formatSize : formatCount)(total, isDiff);
        figure.setAttribute("title", `${formatCount(total, isDiff)} ${unit}`);
        below.textContent = !isBytes          ? unit :
            blocks !== null && last !== first ? formatBlocks(blocks, isDiff) :
                                                "";
    });
}
