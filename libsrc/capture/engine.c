#include "capture/engine.h"

#include <unistd.h>

#include "capture/tracefs.h"
#include "process/child.h"

void engine_init(struct engine *engine, const struct capture_options *options)
{
    *engine = (struct engine){.options = options, .rules.fd = -1};
    news_init(&engine->news);
    library_init(&engine->library, options);
}

void engine_deinit(struct engine *engine)
{
    if (engine->has_program)
        compiler_deinit(&engine->compiler);
    close_pointer(&engine->rules.fd);
    page_names_deinit(&engine->page_names);
    kernel_deinit(&engine->kernel);
    library_deinit(&engine->library);
    news_deinit(&engine->news);
}

static int check_procfs(struct error *err)
{
    char self[16] = "";

    if (readlink("/proc/self", self, sizeof(self) - 1) > 0 && atoi(self) == getpid())
        return 0;
    return fail(err, "/proc is not this pid namespace's; mount it with `mount -t proc proc /proc`");
}

/* What is slow and can be done while the compiler runs. */
static void study_machine(struct engine *engine)
{
    AUTO_CLOSE int tracefs = tracefs_open();

    tracefs_sweep(tracefs);
    if (!engine->shape.in_kernel)
        return;
    AUTO_FREE char *format = tracefs_read(tracefs, "events/kmem/mm_page_alloc/format");

    page_names_deinit(&engine->page_names);
    page_names_init(&engine->page_names, &engine->kernel, format);
    if (!symbolizer_sees_kernel(engine->library.namer))
        news_say_once(&engine->news,
                      "warning: /proc/kallsyms hides its addresses, so kernel frames "
                      "have no names; get CAP_SYSLOG, or set kernel.kptr_restrict to 1");
    if (!source_sees_interrupts(&engine->kernel))
        news_say_once(&engine->news, "warning: on this kernel, interrupts cannot be told from the "
                                     "process that they interrupt, and are charged to it");
}

int engine_prepare(struct engine *engine, bool has_target, struct error *err)
{
    if (engine->has_program && engine->shape.has_target == has_target &&
        engine->shape.follows_children == engine->options->follow_children)
        return 0;
    raise_descriptor_limit();
    if (!engine->kernel.btf && (check_procfs(err) || kernel_init(&engine->kernel, err)))
        return -1;
    if (engine->has_program)
        compiler_deinit(&engine->compiler);
    engine->shape = shape_of(engine->options, has_target);

    AUTO_FREE char *source = source_generate(engine->options, &engine->shape, &engine->kernel, err);

    engine->has_program = source && compiler_start(&engine->compiler, source, err) == 0;
    if (!engine->has_program)
        return -1;
    study_machine(engine);
    return 0;
}
