#include "views/web/assets.h"

#include "base/embed.h"

EMBED_FILE(names_js, "views/web/assets/names.js");
EMBED_FILE(matching_js, "views/web/assets/matching.js");
EMBED_FILE(address_js, "views/web/assets/address.js");
EMBED_FILE(svg_css, "views/web/assets/svg.css");
EMBED_FILE(svg_js, "views/web/assets/svg.js");
EMBED_FILE(page_css, "views/web/assets/page.css");
EMBED_FILE(page_html, "views/web/assets/page.html");
EMBED_FILE(format_js, "views/web/assets/format.js");
EMBED_FILE(model_js, "views/web/assets/model.js");
EMBED_FILE(moments_js, "views/web/assets/moments.js");
EMBED_FILE(timeline_js, "views/web/assets/timeline.js");
EMBED_FILE(flame_js, "views/web/assets/flame.js");
EMBED_FILE(tree_js, "views/web/assets/tree.js");
EMBED_FILE(table_js, "views/web/assets/table.js");
EMBED_FILE(details_js, "views/web/assets/details.js");
EMBED_FILE(stacks_js, "views/web/assets/stacks.js");
EMBED_FILE(trim_js, "views/web/assets/trim.js");
EMBED_FILE(place_js, "views/web/assets/place.js");
EMBED_FILE(search_js, "views/web/assets/search.js");
EMBED_FILE(summary_js, "views/web/assets/summary.js");
EMBED_FILE(explorer_js, "views/web/assets/explorer.js");
EMBED_FILE(scan_js, "views/web/assets/scan.js");
EMBED_FILE(page_js, "views/web/assets/page.js");

void asset_print(FILE *out, enum asset asset)
{
    static const char *const parts[][24] = {
        [ASSET_SVG_STYLE] = {svg_css},
        [ASSET_SVG_SCRIPT] = {names_js, matching_js, address_js, svg_js},
        [ASSET_PAGE_STYLE] = {page_css},
        [ASSET_PAGE_BODY] = {page_html},
        [ASSET_PAGE_SCRIPT] = {names_js, matching_js, address_js, format_js, stacks_js, trim_js,
                               model_js, place_js, search_js, summary_js, moments_js, timeline_js,
                               flame_js, tree_js, table_js, details_js, explorer_js, scan_js,
                               page_js},
    };

    for (const char *const *part = parts[asset]; *part; part++)
        fputs(*part, out);
}
