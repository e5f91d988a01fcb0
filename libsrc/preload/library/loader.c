#include "preload/library/loader.h"

#include "preload/library/next.h"
#include "preload/library/python/python_stack.h"
#include "preload/library/redirect.h"
#include "preload/library/writer.h"

struct address_span loader_code;
bool is_bypassed;
uintptr_t lasting_python;

static const struct r_debug *loader;
static bool has_leak_checker;
/* It was forked during another thread's dlopen, which will never end or give up its lock. */
static _Atomic bool is_stranded;

/* Changed only under the loader's lock. */
static unsigned long long changes_seen;
static _Atomic uint64_t covered[MAX_COVERED];

enum {
    TURN_NAPS = 100
};

/* How many of each are under way. Futexes. */
static _Atomic uint32_t surveys, forks;

struct survey {
    size_t modules, covered;
    bool is_past_ours;
    bool is_first_since_start;
};

static uintptr_t code_address(const struct loaded_module *module)
{
    for (size_t i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == PT_LOAD && module->segments[i].p_flags & PF_X)
            return module->bias + module->segments[i].p_vaddr;
    return 0;
}

static void get_acquainted(const struct loaded_module *module, void *context)
{
    struct survey *survey = context;
    const ElfW(Phdr) *code = loader ? module_segment(module, PT_LOAD, loader->r_brk) : NULL;

    if (survey->is_past_ours)
        adopt_exported_hooks(module);
    else if (!module_is_ours(module))
        is_bypassed |= module_function(module, "malloc") != NULL;
    survey->is_past_ours |= module_is_ours(module);
    has_leak_checker |= module_function(module, "__lsan_do_leak_check") != NULL;
    if (!lasting_python && module_function(module, "Py_Initialize"))
        lasting_python = code_address(module);
    /* musl's loader is its libc, and has a heap of its own. */
    if (code && !module_is_libc(module))
        loader_code = (struct address_span){module->bias + code->p_vaddr, code->p_memsz};
}

/* An allocator in the program is called directly, and the loader has bound a malloc before ours. */
static void cover(const struct loaded_module *module, void *context)
{
    struct survey *survey = context;
    bool is_program = !survey->modules++;

    if (module_is_ours(module))
        survey->is_past_ours = true;
    else if (!is_program && (survey->is_past_ours || !module_function(module, "malloc")) &&
             survey->covered < MAX_COVERED && redirect_allocator(module))
        store_relaxed(&covered[survey->covered++], code_address(module));
    /* Only a plugin can get round the exported wrappers, so most programs are spared this. */
    if (survey->is_first_since_start && !module_is_ours(module))
        redirect_wrapped_functions(module);
}

static void cover_all(bool is_first_since_start)
{
    struct survey survey = {.is_first_since_start = is_first_since_start};

    each_module(cover, &survey);
    while (survey.covered < MAX_COVERED)
        store_relaxed(&covered[survey.covered++], 0);
}

static void mend(const struct loaded_module *module, void *context)
{
    (void)context;
    if (!module_is_ours(module))
        mend_bindings(module);
}

void loader_start(void)
{
    loader = find_loader_state();
    each_module(get_acquainted, &(struct survey){0});
    cover_all(false);
    each_module(mend, NULL);
}

/* The lock that this is called under may be taken again. */
static int cover_if_changed(struct dl_phdr_info *info, size_t size, void *context)
{
    bool *has_changed = context;

    (void)size;
    *has_changed = info->dlpi_adds + info->dlpi_subs != changes_seen;
    if (*has_changed)
        cover_all(!changes_seen);
    changes_seen = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

/* The wait has a limit, since the other thread may need a lock that the program holds in this one.
 */
static void await_none(_Atomic uint32_t *count)
{
    for (uint32_t naps = 0, seen; naps < TURN_NAPS && (seen = atomic_load(count)); naps++)
        nap_on(count, seen);
}

static void count_down(_Atomic uint32_t *count, const _Atomic uint32_t *waiters)
{
    if (atomic_fetch_sub(count, 1) == 1 && (!waiters || atomic_load(waiters)))
        wake_all(count);
}

void pause_surveys(void)
{
    atomic_fetch_add(&forks, 1);
    await_none(&surveys);
}

void resume_surveys(void)
{
    count_down(&forks, NULL);
}

/* From version 2, each namespace of dlmopen has a state of its own. */
static bool is_adding_modules(void)
{
    const struct namespace_state {
        struct r_debug base;
        const struct namespace_state *next;
    } *state = (const void *)loader;

    while (state && state->base.r_state != RT_ADD)
        state = state->base.r_version > 1 ? __atomic_load_n(&state->next, __ATOMIC_ACQUIRE) : NULL;
    return state;
}

void forget_surveys(void)
{
    is_stranded = is_adding_modules();
    atomic_store(&forks, 0);
    atomic_store(&surveys, 0);
}

/* It gives way to forks, but not for ever. */
static void begin_survey(void)
{
    atomic_fetch_add(&surveys, 1);
    for (uint32_t naps = 0, seen; naps < TURN_NAPS && (seen = atomic_load(&forks)); naps++) {
        count_down(&surveys, &forks);
        nap_on(&forks, seen);
        atomic_fetch_add(&surveys, 1);
    }
}

bool note_loader_call(void)
{
    bool has_changed = false;

    /* At other times, as for a new thread, the loader itself takes no lock, so we must not. */
    if (!is_adding_modules()) {
        is_stranded = false;
    } else if (!is_stranded) {
        begin_survey();
        next.dl_iterate_phdr(cover_if_changed, &has_changed);
        count_down(&surveys, &forks);
    }
    if (has_changed)
        python_modules_have_changed();
    if (has_changed && thread.session)
        announce_code(thread.session, true);
    /* LeakSanitizer excuses the blocks whose caller is the loader. */
    return !has_leak_checker;
}

void announce_code(struct session *session, bool waits)
{
    for (size_t i = 0; i < MAX_COVERED; i++)
        store_relaxed(&session->channel->covered[i], load_relaxed(&covered[i]));
    if (waits)
        ask_in(session, RECORD_NEW_CODE);
}
