#include "process/image_python.h"

#include <sys/param.h>

#include "base/text.h"

struct image_python image_python_find(const struct process_image *image)
{
    const struct mapping *own = NULL, *program = NULL;
    bool has_musl = false;
    uint16_t record_below = 0;

    vec_each (mapping, &image->mappings) {
        if (!mapping->binary)
            continue;
        if (mapping->binary == image->program)
            program = mapping;
        has_musl |= strstr(base_name(mapping->binary->path), "ld-musl") != NULL;
        record_below = record_below ?: binary_python(mapping->binary)->thread_record_below;
        if (binary_python(mapping->binary)->is_interpreter &&
            (!own || mapping == program || (own != program && mapping->since < own->since)))
            own = mapping;
    }
    if (!own)
        return (struct image_python){0};

    /* What the program has copied from a library, the library too uses there. */
    const struct python_build *build = binary_python(own->binary);
    const struct python_build *copies = program ? binary_python(program->binary) : NULL;
    uint64_t runtime =
        copies && copies->runtime ? program->bias + copies->runtime : own->bias + build->runtime;
    uint64_t code_type = copies && copies->code_type ? program->bias + copies->code_type
                                                     : own->bias + build->code_type;
    uint64_t key = runtime + build->key_offset + (has_musl ? 0 : build->key_shift_with_glibc);
    struct image_python found = {own->binary,
                                 {key, code_type, build->layout, has_musl, record_below},
                                 runtime + build->finalizing_offset,
                                 own->start,
                                 own->end};

    /* BOLT puts the hot code in a segment of its own. */
    vec_each (mapping, &image->mappings) {
        if (mapping->binary == own->binary && mapping->bias == own->bias) {
            found.code_start = MIN(found.code_start, mapping->start);
            found.code_end = MAX(found.code_end, mapping->end);
        }
    }
    return found;
}
