#include "source/interpreters.h"

#include "base/text.h"

/* The library changes the allocator of an interpreter that is there, and exported, at the start. */
static void check_objects(const struct source_context *context, const struct process_image *image,
                          const struct binary *interpreter)
{
    if (!image->program || binary_has_symbol(image->program, "Py") ||
        binary_has_symbol(image->program, "_Py"))
        return;

    AUTO_FREE char *path = text_safe(interpreter->path);

    notices_say_once(context->notices,
                     "warning: --python-objects may not reach %s, since the program is not linked "
                     "to it; set PYTHONMALLOC=malloc as well",
                     path);
}

bool interpreters_are_read(const struct capture_options *options)
{
    /* Scripts read memleak's stacks, which have only native frames. */
    return !options->as_memleak && !options->kernel_kinds;
}

struct image_python interpreter_to_read(const struct source_context *context,
                                        const struct process_image *image)
{
    if (!interpreters_are_read(context->options))
        return (struct image_python){0};

    struct image_python found = image_python_find(image);

    if (found.python.layout.minor && context->options->python_objects)
        check_objects(context, image, found.binary);
    if (!found.binary || found.python.layout.minor)
        return found;

    AUTO_FREE char *path = text_safe(found.binary->path);

    notices_say_once(context->notices,
                     "warning: %s is %s, so its stacks have only native frames; for Python's, use "
                     "a default build of CPython 3.%d to 3.%d",
                     path, binary_python(found.binary)->unsupported, PYTHON_OLDEST_MINOR,
                     PYTHON_NEWEST_MINOR);
    return (struct image_python){0};
}
