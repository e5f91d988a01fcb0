/*
 * For --python-objects: before Python starts, makes it take each object from malloc, and not from
 * an arena. PYTHONMALLOC=malloc would be ignored under -I and -E, and is fatal without the GIL.
 */
#include "preload/library/python/python_objects.h"

#include "preload/library/environment.h"
#include "preload/library/next.h"

/* As in Python's public API, from 3.5 on. */
enum python_domain {
    DOMAIN_RAW,
    DOMAIN_MEM,
    DOMAIN_OBJECT,
};

struct python_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *calloc, *realloc, *free;
};

typedef void allocator_access(enum python_domain domain, struct python_allocator *allocator);

_Atomic bool python_objects_use_malloc;
static void *(*raw_malloc)(void *context, size_t size);

/* PYTHONMALLOC or -X dev may put another allocator in our place, so only a call tells. */
static void *allocate_object(void *context, size_t size)
{
    if (!load_relaxed(&python_objects_use_malloc))
        store_relaxed(&python_objects_use_malloc, true);
    return raw_malloc(context, size);
}

static allocator_access *find_access(const struct loaded_module *module, const char *name)
{
    const ElfW(Sym) *symbol = module_function(module, name);

    return symbol ? (allocator_access *)function_address(module, symbol) : NULL;
}

static void switch_to_malloc(const struct loaded_module *module, void *context)
{
    allocator_access *get = find_access(module, "PyMem_GetAllocator");
    allocator_access *set = find_access(module, "PyMem_SetAllocator");
    bool *is_done = context;
    struct python_allocator raw;

    if (!get || !set || *is_done)
        return;
    *is_done = true;
    /* A free-threaded build finds its objects through its own allocator. */
    if (module_function(module, "_Py_DecRefShared"))
        return;
    get(DOMAIN_RAW, &raw);
    set(DOMAIN_MEM, &raw);
    raw_malloc = raw.malloc;
    raw.malloc = allocate_object;
    set(DOMAIN_OBJECT, &raw);
}

/* Only glibc runs this first. Under musl, another constructor may have started Python. */
static void note_if_started(const struct loaded_module *module, void *context)
{
    const ElfW(Sym) *symbol = module_function(module, "Py_IsInitialized");
    bool *is_started = context;

    *is_started |= symbol && ((int (*)(void))function_address(module, symbol))();
}

static allocator_access *_Atomic unasked;

static void find_getter(const struct loaded_module *module, void *context)
{
    (void)context;
    if (!unasked)
        unasked = find_access(module, "PyMem_GetAllocator");
}

/* The variable alone proves nothing, since -I and -E ignore it. */
void ask_python_for_its_allocator(void)
{
    allocator_access *get = load_relaxed(&unasked) ? atomic_exchange(&unasked, NULL) : NULL;
    struct python_allocator raw, object;

    if (!get)
        return;
    get(DOMAIN_RAW, &raw);
    get(DOMAIN_OBJECT, &object);
    if (raw.malloc == object.malloc)
        store_relaxed(&python_objects_use_malloc, true);
}

void prepare_python_objects(char *const *environment)
{
    bool is_done = false;

    if (same_text(find_variable(environment, "PYTHONMALLOC") ?: "", "malloc"))
        each_module(find_getter, NULL);
    if (!find_variable(environment, PYTHON_OBJECTS_VARIABLE))
        return;
    each_module(note_if_started, &is_done);
    each_module(switch_to_malloc, &is_done);
}
