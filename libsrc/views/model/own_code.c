#include "views/model/own_code.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "profile/location.h"

/* clang-format off */
/* What a language brings with it, wherever it is installed. These lists are globs. */
static const char *const runtime_libraries[] = {
    "ld-*", "libc[.-]*", "libm[.-]*", "libdl[.-]*", "librt[.-]*", "libpthread[.-]*", "libnss_*",
    "libresolv[.-]*", "libgcc_s.*", "libunwind*", "libstdc++.*", "libc++*", "libstd-*",
    "libgfortran[.-]*", "libgomp[.-]*", "libomp.*", "libgphobos.*", "libgdruntime.*", "libphobos2*",
    "libdruntime*", "lib[almt]san.*", "libubsan.*", "libjemalloc.*", "libtcmalloc*", "libmimalloc*",
    "libmemscope_*", NULL,
};

/* What any program may use, so that it is not part of a distribution's program either. */
static const char *const common_libraries[] = {
    "libz.*", "libbz2.*", "liblzma.*", "libzstd.*", "libssl.*", "libcrypto.*", "libreadline.*",
    "libedit.*", "libtinfo*", "libncurses*", "libpcre*", "libglib-*", "libgobject-*", "libffi.*",
    "libselinux.*", "libicu*", NULL,
};

/* Not /usr/local or /opt: what is there was built or chosen by the user. */
static const char *const system_folders[] = {
    "/usr/bin/*", "/usr/sbin/*", "/usr/lib*/*", "/bin/*", "/sbin/*", "/lib/*", "/lib64/*", NULL,
};

/* Sources whose code is compiled into the program. */
static const char *const system_sources[] = {
    "/usr/include/*", "*/include/c++/*", "*/lib*/gcc/*/include/*", "*/lib/clang/*/include/*",
    "*/libstdc++-v3/*", "/rustc/*", "/rust/deps/*", "*library/std/src/*", "*library/core/src/*",
    "*library/alloc/src/*", NULL,
};

/* Python's own library, and installed packages: both their sources and their extension modules. */
static const char *const python_libraries[] = {
    "*/site-packages/*", "*/dist-packages/*", "*/lib/python3.*/*", "*/lib64/python3.*/*",
    "*/python3*.zip/*", "<frozen *>", NULL,
};

static const char *const python_interpreters[] = {
    "python", "python3", "python3.[0-9]*", "libpython3*", NULL,
};

/* Start-up code, and the libraries of C++, Rust, Fortran, D and Go where they are linked in. */
static const char *const runtime_functions[] = {
    "_start", "_start_c", "__libc_*", "__cxa_*", "__cxxabiv1::*", "__pstl::*", "__gthread_*",
    "_Unwind_*", "execute_native_thread_routine", "_GLOBAL__sub_I_eh_alloc.cc", "__rust_*",
    "__rdl_*", "__rustc::*", "_gfortran*", "_d_*", "std.*", "core.*", "rt.*", "object.*",
    "runtime.*", NULL,
};

/* In a static program: the C library's reserved names, and its public functions that allocate. */
static const char *const libc_functions[] = {
    "__[a-z]*", "_IO_*", "_dl_*", "_nl_*", "libc_start_*", "start_thread", "clone", "clone3",
    "call_init", "allocate_dtv", "pthread_*", "strdup", "strndup", "*printf", "*printf_internal",
    "puts", "fputs", "fgets", "fread", "fwrite", "fopen*", "fdopen", "getline", "getdelim",
    "opendir", "qsort", "qsort_r", "setlocale", "realpath", "tzset*", "exit", NULL,
};

/* The functions that call main, or the language's main. What calls them is start-up code too. */
static const char *const launchers[] = {
    "__libc_start_main*", "std::rt::lang_start", "std::rt::lang_start[:<]*",
    "std::rt::lang_start_internal", "_d_run_main", "MAIN__", NULL,
};
/* clang-format on */

struct module_facts {
    bool is_own;
    bool is_system_library; /* and neither a runtime nor a common one */
    bool is_users_program;  /* an executable that is not the distribution's */
    bool has_libc;          /* it is linked statically */
};

struct own_code {
    const struct profile *profile;
    struct module_facts *modules;
    bool *starts_up; /* for each location */
};

static bool matches_any(const char *const *globs, const char *text)
{
    for (; *globs; globs++)
        if ((**globs == '*' || **globs == *text) && fnmatch(*globs, text, 0) == 0)
            return true;
    return false;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static struct module_facts judge_module(const struct profile *profile,
                                        const struct profile_module *module)
{
    const char *path = profile_text(profile, module->path), *name = base_name(path);
    bool is_system = matches_any(system_folders, path);

    if (module->origin == MODULE_KERNEL)
        return (struct module_facts){.is_own = strcmp(path, KERNEL_PATH) != 0};
    if (module->origin == MODULE_ANONYMOUS || *name == '[')
        return (struct module_facts){.is_own = strcmp(name, "[vdso]") != 0};
    if (!matches_any((const char *const[]){"*.so", "*.so[. ]*", NULL}, name))
        return (struct module_facts){.is_own = true, .is_users_program = !is_system};
    if (matches_any(runtime_libraries, name) || (is_system && matches_any(common_libraries, name)))
        return (struct module_facts){0};
    return (struct module_facts){.is_own = !is_system, .is_system_library = is_system};
}

/*
 * A distribution puts most of a program in libraries, as it does with sqlite3 and clang. So in a
 * process whose executable is the distribution's, the system's libraries are the program's own.
 */
static void adopt_libraries(struct own_code *own)
{
    const struct profile *profile = own->profile;
    AUTO_FREE bool *is_users = xcalloc(profile->processes.count + 1, sizeof(*is_users));

    vec_each (stack, &profile->stacks)
        for (uint32_t level = stack->depth; level-- && !is_users[stack->process];)
            is_users[stack->process] =
                own->modules[profile_stack_location(profile, stack, level)->module]
                    .is_users_program;
    vec_each (stack, &profile->stacks) {
        for (uint32_t level = 0; level < stack->depth && !is_users[stack->process]; level++) {
            struct module_facts *module =
                &own->modules[profile_stack_location(profile, stack, level)->module];

            module->is_own |= module->is_system_library;
        }
    }
}

/* Of a conda environment or the like: what comes before "python3.N" in the library's path. */
static char *find_python_lib_folder(const struct profile *profile)
{
    vec_each (frame, &profile->frames) {
        const char *file = profile_text(profile, frame->file), *end = strstr(file, "/lib/python3.");

        if (end && !strstr(file, "-packages/") && !starts_with(file, "/usr/"))
            return xasprintf("%.*s/lib/", (int)(end - file), file);
    }
    return NULL;
}

/* Where there are Python frames, they are the program, and the interpreter only runs it. */
static void disown_python(struct own_code *own)
{
    const struct profile *profile = own->profile;
    bool has_python = false;

    vec_each (module, &profile->modules)
        has_python |= strcmp(profile_text(profile, module->path), PYTHON_PATH) == 0;

    AUTO_FREE char *folder = has_python ? find_python_lib_folder(profile) : NULL;

    for (size_t i = 0; has_python && i < profile->modules.count; i++) {
        const char *path = profile_text(profile, profile->modules.items[i].path);

        if (own->modules[i].is_system_library || matches_any(python_libraries, path) ||
            matches_any(python_interpreters, base_name(path)) ||
            (folder && starts_with(path, folder)))
            own->modules[i] = (struct module_facts){0};
    }
}

/* Finds _start even if it has no name, and the main that Rust's or D's compiler adds. */
static void find_start_up(struct own_code *own)
{
    const struct profile *profile = own->profile;
    AUTO_FREE bool *is_launcher = xcalloc(profile->locations.count, sizeof(*is_launcher));

    vec_each (location, &profile->locations) {
        const char *symbol = profile_text(profile, location->symbol);
        text_id linked =
            location_frame(profile, location, location_frame_count(location) - 1).mangled;

        is_launcher[location - profile->locations.items] =
            matches_any(launchers, symbol) || matches_any(launchers, profile_text(profile, linked));
        own->modules[location->module].has_libc |=
            strstr(symbol, "libc_start_") || strcmp(symbol, "start_thread") == 0;
    }
    vec_each (stack, &profile->stacks) {
        const uint32_t *ids = profile->stack_locations.items;

        for (uint32_t at = stack->first + 1; at < stack->first + stack->depth; at++)
            if (is_launcher[ids[at - 1]])
                own->starts_up[ids[at]] = true;
    }
}

struct own_code *own_code_create(const struct profile *profile)
{
    struct own_code *own = xcalloc(1, sizeof(*own));

    own->profile = profile;
    own->modules = xcalloc(profile->modules.count, sizeof(*own->modules));
    own->starts_up = xcalloc(profile->locations.count, sizeof(*own->starts_up));
    for (size_t i = 0; i < profile->modules.count; i++)
        own->modules[i] = judge_module(profile, &profile->modules.items[i]);
    disown_python(own);
    adopt_libraries(own);
    find_start_up(own);
    return own;
}

void own_code_destroy(struct own_code *own)
{
    if (!own)
        return;
    free(own->modules);
    free(own->starts_up);
    free(own);
}

static bool is_cxx_scope(const char *name)
{
    return starts_with(name, "std::") || starts_with(name, "__gnu_cxx::");
}

static bool is_rust_scope(const char *name)
{
    return starts_with(name, "std::") || starts_with(name, "core::") ||
           starts_with(name, "alloc::") || starts_with(name, "hashbrown::");
}

/* A type that begins with no path is built in, or a generic parameter. */
static bool is_standard_rust_type(const char *type)
{
    static const char *const wrappers[] = {"&", "*", "[", "(", "<", "mut ", "const ", "dyn "};

    for (size_t i = 0; i < ARRAY_SIZE(wrappers);) {
        bool wraps = starts_with(type, wrappers[i]);

        type += wraps ? strlen(wrappers[i]) : 0;
        i = wraps ? 0 : i + 1;
    }
    const char *end = type;

    while (isalnum((unsigned char)*end) || *end == '_')
        end++;
    return *end != ':' || is_rust_scope(type);
}

/* <Type as Trait>::method is the program's if either the type or the trait is. */
static bool is_standard_rust_method(const char *name)
{
    size_t depth = 1;

    if (*name != '<' || !strstr(name, ">::") || !is_standard_rust_type(name + 1))
        return false;
    for (const char *at = name + 1; *at && depth; at++) {
        if (depth == 1 && starts_with(at, " as "))
            return is_rust_scope(at + strlen(" as "));
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
    }
    return true;
}

bool is_standard_scope(const char *function)
{
    return is_cxx_scope(function) || is_rust_scope(function) || is_standard_rust_method(function);
}

/* A program in C++ or Fortran may well have a `core` or an `alloc` of its own. */
static bool may_be_rust(const struct profile *profile, const struct profile_location *location,
                        struct profile_frame frame)
{
    const char *mangled = profile_text(profile, frame.mangled);

    if (frame.file)
        return fnmatch("*.rs", profile_text(profile, frame.file), 0) == 0;
    if (*mangled)
        return starts_with(mangled, "_R") || fnmatch("_ZN*17h????????????????E*", mangled, 0) == 0;
    return fnmatch("*)", profile_text(profile, location->symbol), 0) != 0;
}

bool own_code_has(const struct own_code *own, const struct profile_location *location,
                  uint32_t index)
{
    const struct profile *profile = own->profile;
    const struct module_facts *module = &own->modules[location->module];
    struct profile_frame frame = location_frame(profile, location, index);
    const char *function = profile_text(profile, frame.function);

    if (location_is_python(profile, location))
        return !matches_any(python_libraries, profile_text(profile, frame.file));
    if (profile->modules.items[location->module].origin == MODULE_KERNEL)
        return module->is_own;
    if (!module->is_own || own->starts_up[location - profile->locations.items] ||
        matches_any(system_sources, profile_text(profile, frame.file)) ||
        matches_any(runtime_functions, function))
        return false;
    if (module->has_libc && !frame.file && matches_any(libc_functions, function))
        return false;
    return !is_cxx_scope(function) &&
           !(is_standard_scope(function) && may_be_rust(profile, location, frame));
}
