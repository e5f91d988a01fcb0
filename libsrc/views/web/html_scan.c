#include "views/web/html_scan.h"

#include <inttypes.h>

#include "views/model/scan_verdict.h"
#include "views/text/escape.h"

enum {
    MAX_HOLDERS = 4000,
    MAX_CHILDREN = 50,
    MAX_REGIONS = 20,
    SMALLEST_SHARE = 2000, /* a holder with less than one part in this many is left out */
};

static void print_text(FILE *out, const char *before, const char *text)
{
    fputs(before, out);
    markup_print_json(out, text);
}

static void print_regions(FILE *out, const char *key, const region_list *list)
{
    fprintf(out, ",\n\"%s\":[", key);
    for (size_t i = 0; i < list->count && i < MAX_REGIONS; i++) {
        const struct named_region *region = &list->items[i];
        const struct part_sum *free = &region->parts[PART_HEAP_FREE];

        print_text(out, i ? ",{\"name\":" : "{\"name\":", region->name);
        fprintf(out, ",\"bytes\":%" PRId64 ",\"free\":%" PRId64 ",\"releasable\":%" PRId64 "}",
                region->resident, free->resident, free->releasable);
    }
    fputc(']', out);
}

static void print_parts(FILE *out, const struct resident_parts *parts)
{
    const char *separator = "";

    fputs(",\n\"parts\":[", out);
    for (enum memory_part part = 0; part < PART_COUNT; part++) {
        struct part_sum sum = parts->parts[part];

        if (!sum.resident && !sum.swapped)
            continue;
        fprintf(out, "%s{\"bytes\":%" PRId64 ",\"swapped\":%" PRId64, TAKE_LEAVING(separator, ","),
                sum.resident, sum.swapped);
        print_text(out, ",\"name\":", memory_part_names[part]);
        print_text(out, ",\"meaning\":", memory_part_meaning(part));
        fputc('}', out);
    }
    fputc(']', out);
}

struct holder_printer {
    FILE *out;
    const holder_tree *tree;
    int64_t least;
    size_t printed;
};

static void print_holders(struct holder_printer *printer, const struct holder *parent)
{
    fputc('[', printer->out);
    for (size_t i = 0; i < parent->children.count && i < MAX_CHILDREN; i++) {
        const struct holder *node = &printer->tree->items[parent->children.items[i]];
        bool is_root = parent == printer->tree->items;

        if (!is_root &&
            (llabs(node->retained.bytes) < printer->least || ++printer->printed > MAX_HOLDERS))
            break;
        print_text(printer->out, i ? ",{\"name\":" : "{\"name\":", node->name);
        fprintf(printer->out,
                ",\"bytes\":%" PRId64 ",\"blocks\":%" PRId64 ",\"children\":", node->retained.bytes,
                node->retained.count);
        print_holders(printer, node);
        fputc('}', printer->out);
    }
    fputc(']', printer->out);
}

void html_print_scan(FILE *out, const struct selection *selection)
{
    if (!selection->profile->scans.count) {
        fputs("null", out);
        return;
    }
    AUTO_RESIDENT_PARTS struct resident_parts parts = resident_parts_of(selection);
    AUTO_HOLDER_TREE holder_tree tree = holder_tree_of(selection);
    CLEANUP(scan_verdict_deinit)
    struct scan_verdict verdict = scan_verdict_of(selection, &parts, &tree);
    struct holder_printer printer = {out, &tree,
                                     .least = llabs(tree.items->retained.bytes) / SMALLEST_SHARE};

    print_text(out, "{\"cause\":", verdict.cause);
    print_text(out, ",\"next\":", verdict.next);
    print_text(out, ",\"command\":", verdict.command ?: "");
    print_parts(out, &parts);
    print_regions(out, "arenas", &parts.arenas);
    print_regions(out, "files", &parts.files);
    fputs(",\n\"holders\":", out);
    print_holders(&printer, tree.items);
    fputc('}', out);
}
