#include "symbols/image.h"

#include <elfutils/libdwelf.h>

#include "symbols/debug_file.h"
#include "symbols/debug_info.h"

struct image *image_create(struct module *module)
{
    return xmemdup(&(struct image){.module = module}, sizeof(struct image));
}

void image_destroy(struct image *image)
{
    debug_info_destroy(image->info);
    symbol_table_deinit(&image->own);
    symbol_table_deinit(&image->stripped);
    module_close(image->debug_file);
    module_close(image->mini_file);
    module_close(image->shared_file);
    for (size_t i = 0; i < ARRAY_SIZE(image->names); i++)
        map_deinit(&image->names[i]);
    free(image);
}

static bool first_time(bool *done)
{
    return !TAKE_LEAVING(*done, true);
}

static struct module *debug_file(struct image *image)
{
    if (first_time(&image->sought_debug_file))
        image->debug_file = debug_file_find(image->module, image->progress);
    return image->debug_file;
}

struct symbol_table *image_own_symbols(struct image *image)
{
    if (first_time(&image->read_own))
        symbol_table_add_elf(&image->own, image->module);
    return &image->own;
}

struct symbol_table *image_stripped_symbols(struct image *image)
{
    GElf_Shdr header;

    if (!first_time(&image->read_stripped) ||
        (module_section(image->module, ".symtab", &header) && module_has_dwarf(image->module)))
        return &image->stripped;
    if (debug_file(image))
        symbol_table_add_elf(&image->stripped, image->debug_file);
    if (!image->stripped.symbols.count && (image->mini_file = debug_file_unpack(image->module)))
        symbol_table_add_elf(&image->stripped, image->mini_file);
    return &image->stripped;
}

const struct symbol *image_symbol_at(struct image *image, uint64_t address)
{
    return symbol_table_find(image_own_symbols(image), address)
               ?: symbol_table_find(image_stripped_symbols(image), address);
}

bool image_is_shared(struct image *image, uint64_t address)
{
    return symbol_table_is_shared(image_own_symbols(image), address) ||
           symbol_table_is_shared(image_stripped_symbols(image), address);
}

/* libdw unpacks the sections that it can, and passes over the others without a word. */
static bool is_still_packed_with_zstd(const struct module *file)
{
    enum {
        ZSTD = 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
    };
    static const char *const needed[] = {".debug_info", ".debug_abbrev", ".debug_line",
                                         ".debug_str"};

    for (size_t i = 0; file && i < ARRAY_SIZE(needed); i++) {
        GElf_Shdr header;
        GElf_Chdr packing;

        if (gelf_getchdr(module_section(file, needed[i], &header), &packing) &&
            packing.ch_type == ZSTD)
            return true;
    }
    return false;
}

static struct debug_info *read_info(struct image *image, const struct module *file)
{
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL), *shared = NULL;
    const char *path;
    const void *id;
    ssize_t id_size = dwarf ? dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) : -1;

    if (id_size > 0) {
        image->shared_file = debug_file_find_shared(file, path, id, id_size, image->progress);
        if (image->shared_file)
            shared = dwarf_begin_elf(image->shared_file->elf, DWARF_C_READ, NULL);
    }
    if (is_still_packed_with_zstd(file) || is_still_packed_with_zstd(image->shared_file))
        image->debug_problem = "it is compressed with zstd, which this system's libelf cannot "
                               "unpack; use elfutils 0.189 or later, or convert the file with "
                               "objcopy --compress-debug-sections=zlib";
    /* Left without the shared file, libdw would open whatever the path names. */
    if (id_size && (!shared || dwelf_dwarf_gnu_debugaltlink(shared, &path, &id))) {
        dwarf_end(shared);
        dwarf_end(dwarf);
        return NULL;
    }
    return debug_info_create(dwarf, shared, file);
}

struct debug_info *image_debug_info(struct image *image)
{
    if (first_time(&image->read_info)) {
        struct module *file = module_has_dwarf(image->module) ? image->module : debug_file(image);

        image->info = file ? read_info(image, file) : NULL;
    }
    return image->info;
}
