#include "sampler/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "sampler/sampling.h"
#include "sampler/stand_ins.h"

#define ROW(name, ...) #name,
static const char *const names[] = {HEAP_ENTRY_POINTS(ROW)};
#undef ROW

bool next_forwards[ENTRY_COUNT];

static bool is_here(void *function)
{
    Dl_info theirs, ours;

    return dladdr(function, &theirs) && dladdr(names, &ours) && theirs.dli_fbase == ours.dli_fbase;
}

static void adopt(enum entry entry, void *function)
{
    Dl_info info;

    if (names[entry][0] == '_' && dladdr(function, &info) && info.dli_fname)
        next_forwards[entry] =
            strstr(info.dli_fname, "libstdc++.so") || strstr(info.dli_fname, "libc++");
    __atomic_store_n(&next_functions[entry], function, __ATOMIC_RELAXED);
}

struct nth_library {
    size_t skip;
    char path[PATH_MAX];
};

static int copy_nth_path(struct dl_phdr_info *info, size_t size, void *context)
{
    struct nth_library *library = context;
    size_t length = info->dlpi_name ? strnlen(info->dlpi_name, PATH_MAX - 1) : 0;

    (void)size;
    if (!length || library->skip--)
        return 0;
    memcpy(library->path, info->dlpi_name, length);
    library->path[length] = '\0';
    return 1;
}

/* A plugin may bring the C++ runtime, or an allocator, where RTLD_NEXT does not look. */
static void *find_in_plugins(const char *name)
{
    struct nth_library library;

    /* One at a time: dlopen inside dl_iterate_phdr would take the loader's locks out of order. */
    for (size_t i = 0; library.skip = i, dl_iterate_phdr(copy_nth_path, &library); i++) {
        void *handle = dlopen(library.path, RTLD_LAZY | RTLD_NOLOAD);
        void *function = handle ? dlsym(handle, name) : NULL;
        Dl_info info;
        /* The library that defines it stays open, since calls will go there for good. */
        bool is_found = function && !is_here(function) && dladdr(function, &info) &&
                        dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD);

        if (handle)
            dlclose(handle);
        if (is_found)
            return function;
    }
    return NULL;
}

/* A failed look-up leaves a message, which the first call hands out and the second one frees. */
static void forget_failures(void)
{
    dlerror();
    dlerror();
}

static entry_function *const finders[ENTRY_COUNT];

static bool is_known(enum entry entry)
{
    return next_function(entry) != finders[entry];
}

static void find_up_to(enum entry last)
{
    for (enum entry entry = 0; entry <= last; entry++) {
        void *function = is_known(entry) ? NULL : dlsym(RTLD_NEXT, names[entry]);

        if (function)
            adopt(entry, function);
    }
}

/* For a call that comes before our constructor, or for a function that was not there then. */
static entry_function *find(enum entry entry)
{
    int saved = errno;

    if (thread.is_ours)
        return stand_in_while_finding(entry);
    thread.is_ours = true;
    /* The table's first rows are in every libc, and a look-up that fails needs them. */
    find_up_to(ENTRY_free);
    if (!is_known(entry)) {
        void *function = dlsym(RTLD_NEXT, names[entry]);

        if (!function) {
            function = find_in_plugins(names[entry]) ?: (void *)stand_in(entry);
            forget_failures();
        }
        adopt(entry, function);
    }
    thread.is_ours = false;
    errno = saved;
    return next_function(entry);
}

/* The look-up may allocate, and the wrapper that called must not take that for its own block. */
#define ROW(name, ...)                                                                             \
    static uintptr_t find_##name(PARAMETERS)                                                       \
    {                                                                                              \
        uint64_t blocks = thread.blocks;                                                           \
        entry_function *function = find(ENTRY_##name);                                             \
                                                                                                   \
        thread.blocks = blocks;                                                                    \
        return function(ARGUMENTS);                                                                \
    }
HEAP_ENTRY_POINTS(ROW)
#undef ROW

#define ROW(name, ...) find_##name,
static entry_function *const finders[ENTRY_COUNT] = {HEAP_ENTRY_POINTS(ROW)};
entry_function *next_functions[ENTRY_COUNT] = {HEAP_ENTRY_POINTS(ROW)};
#undef ROW

__attribute__((constructor)) static void start(void)
{
    typedef int at_fork(void (*)(void), void (*)(void), void (*)(void), void *);
    int saved = errno;

    thread.is_ours = true;
    /* Now, since a look-up takes the loader's lock, and overwrites dlerror(). */
    find_up_to(ENTRY_COUNT - 1);
    /* glibc's pthread_atfork is a static stub around the first, which musl lacks. */
    at_fork *watch_forks =
        dlsym(RTLD_DEFAULT, "__register_atfork") ?: dlsym(RTLD_DEFAULT, "pthread_atfork");

    if (watch_forks)
        watch_forks(before_fork, NULL, after_fork_in_child, NULL);
    forget_failures();
    thread.is_ours = false;
    errno = saved;
}

/* AddressSanitizer would refuse to start behind this library, which passes every call on to it. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
