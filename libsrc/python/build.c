#include "python/build.h"

#include "arch/arch.h"
#include "disasm/machine_code.h"
#include "elf/eh_frame.h"

enum {
    DECODE_BUDGET = 1 << 16,
    KEY_SEARCH_INSTRUCTIONS = 24,
    LEAST_KEY_OFFSET = 256, /* smaller constants are sizes of frames and the like */
    TYPE_BASIC_SIZE = 32,   /* the offset of tp_basicsize */
    FIRST_RELEASE_CANDIDATE = 0xc0,
};

enum known_symbol {
    EVALUATOR,
    OLD_EVALUATOR,
    RUNTIME,
    CODE_TYPE,
    VERSION,
    THIS_THREAD_STATE,
    SINCE_3_10,
    FREE_THREADED,
    PYPY,
    KNOWN_SYMBOLS
};

static const char *const symbol_names[KNOWN_SYMBOLS] = {
    [EVALUATOR] = "_PyEval_EvalFrameDefault",
    [OLD_EVALUATOR] = "PyEval_EvalFrameEx",
    [RUNTIME] = "_PyRuntime",
    [CODE_TYPE] = "PyCode_Type",
    [VERSION] = "Py_Version",
    [THIS_THREAD_STATE] = "PyGILState_GetThisThreadState",
    [SINCE_3_10] = "PyIter_Send",
    [FREE_THREADED] = "_Py_DecRefShared",
    [PYPY] = "PyPyEval_GetBuiltins",
};

/* A search of the names alone is much quicker than one of the symbols, and most files end here. */
static bool may_have_python(const Elf_Data *names)
{
    static const enum known_symbol telling[] = {CODE_TYPE, RUNTIME, PYPY};

    for (size_t i = 0; names && names->d_buf && i < ARRAY_SIZE(telling); i++) {
        const char *name = symbol_names[telling[i]];

        if (memmem(names->d_buf, names->d_size, name, strlen(name) + 1))
            return true;
    }
    return false;
}

static void find_symbols(const struct module *module, const char *table, GElf_Sym *found)
{
    GElf_Shdr header;
    Elf_Scn *section = module_section(module, table, &header);
    GElf_Sym symbol;

    if (!section || !may_have_python(elf_getdata(elf_getscn(module->elf, header.sh_link), NULL)))
        return;

    Elf_Data *data = elf_getdata(section, NULL);

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(module->elf, header.sh_link, symbol.st_name);

        if (!name || symbol.st_shndx == SHN_UNDEF || (*name != 'P' && *name != '_'))
            continue;
        for (int known = 0; known < KNOWN_SYMBOLS; known++)
            if (strcmp(name, symbol_names[known]) == 0)
                found[known] = symbol;
    }
}

static uint64_t word_at(const struct module *module, uint64_t address)
{
    uint64_t word = 0;

    module_read(module, address, &word, sizeof(word));
    return word;
}

/* From 3.13, _PyRuntime begins with _Py_DebugOffsets, which must agree with our layout. */
static bool agrees_with_debug_offsets(const struct module *module, uint64_t runtime,
                                      const struct python_version *version)
{
    const struct python_layout *layout = &version->layout;
    const struct {
        unsigned at, value;
    } fields[] = {
        {version->debug_thread_frame, layout->thread_frame},
        {version->debug_frame, layout->frame_previous},
        {version->debug_frame + 8, layout->frame_code},
        {version->debug_frame + 16, layout->frame_instruction},
        {version->debug_frame + 32, layout->frame_owner},
        {version->debug_code, layout->code_file},
        {version->debug_code + 16, layout->code_name},
        {version->debug_code + 24, layout->code_lines},
        {version->debug_code + 32, layout->code_first_line},
        {version->debug_code + 64, layout->code_instructions},
    };

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        if (word_at(module, runtime + fields[i].at) != fields[i].value)
            return false;
    return true;
}

/*
 * PyGILState_GetThisThreadState() uses no part of _PyRuntime but the key. It has the key's address,
 * or adds its offset to that of _PyRuntime. Gives the offset, or 0.
 */
static uint32_t find_key(struct code *code, uint64_t function, const GElf_Sym *runtime)
{
    struct instruction at = {.next = function};

    for (int i = 0; i < KEY_SEARCH_INSTRUCTIONS && code_decode(code, at.next, &at); i++) {
        const struct operand *operands[] = {&at.source, &at.target, &at.second};

        for (size_t j = 0; at.operation < OP_BRANCH && j < ARRAY_SIZE(operands); j++) {
            uint64_t offset = operands[j]->offset;

            if (offset >= runtime->st_value)
                offset -= runtime->st_value;
            else if (at.slot)
                continue;
            if (offset >= LEAST_KEY_OFFSET && offset < runtime->st_size)
                return offset & ~7;
        }
    }
    return 0;
}

/* The same where an address is made in steps. A word that is loaded first is from the GOT. */
static uint32_t find_key_in_steps(struct code *code, uint64_t function, const GElf_Sym *runtime)
{
    struct instruction at = {.next = function};
    uint64_t values[REGISTER_COUNT] = {0};

    for (int i = 0; i < KEY_SEARCH_INSTRUCTIONS && code_decode(code, at.next, &at); i++) {
        int to = operand_register(&at.target), from = at.source.base;

        if (at.operation != OP_MOVE || to == NO_REGISTER)
            continue;
        if (from == NO_REGISTER || !values[from]) {
            values[to] = from == NO_REGISTER ? at.source.offset : 0;
            continue;
        }
        uint64_t address = values[from] + at.source.offset, offset = address - runtime->st_value;

        if (at.source.offset && offset >= LEAST_KEY_OFFSET && offset < runtime->st_size)
            return offset & ~7;
        values[to] = at.source.in_memory ? runtime->st_value : address;
    }
    return 0;
}

/* In glibc on arm64, pthread_self() subtracts that from the thread pointer. 0 for other files. */
static uint16_t find_thread_record(const struct module *module, const char *table)
{
    CLEANUP(code_deinit) struct code code;
    struct instruction at = {0};
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *data = elf_getdata(module_section(module, table, &header), NULL);

    code_init(&code, module, KEY_SEARCH_INSTRUCTIONS);
    for (int i = 0; !at.next && data && gelf_getsym(data, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF &&
            !strcmp(elf_strptr(module->elf, header.sh_link, symbol.st_name) ?: "", "pthread_self"))
            at.next = symbol.st_value;
    while (at.next && code_decode(&code, at.next, &at) && at.operation < OP_BRANCH)
        if (at.operation == OP_MOVE && at.source.base != NO_REGISTER &&
            at.source.offset < -ARCH_GLIBC_THREAD_KEYS)
            return -at.source.offset;
    return 0;
}

/* It is the function to which the evaluator first branches away. */
static void find_cold_part(struct python_build *build, struct code *code)
{
    struct instruction at = {.next = build->evaluator[0].start};
    struct eh_frame frame;

    do {
        if (at.next >= build->evaluator[0].end || !code_decode(code, at.next, &at))
            return;
    } while (at.operation < OP_BRANCH || at.operation >= OP_JUMP ||
             python_build_is_evaluator(build, at.destination));
    eh_frame_read(&frame, code->module);
    vec_each (function, &frame.functions) {
        if (at.destination >= function->start && at.destination < function->end) {
            build->evaluator[1].start = function->start;
            build->evaluator[1].end = function->end;
        }
    }
    eh_frame_deinit(&frame);
}

/* False if the file is not laid out as its version should be. */
static bool read_layout(struct python_build *build, const struct module *module,
                        const GElf_Sym *symbols, const struct python_version *version)
{
    enum {
        DEBUG_FINALIZING = 32
    };
    struct code code;

    if (!build->runtime || !symbols[EVALUATOR].st_value ||
        word_at(module, build->code_type + TYPE_BASIC_SIZE) != version->code_basic_size ||
        (version->debug_frame && !agrees_with_debug_offsets(module, build->runtime, version)) ||
        !code_init(&code, module, DECODE_BUDGET))
        return false;
    build->finalizing_offset =
        version->runtime_finalizing ?: word_at(module, build->runtime + DEBUG_FINALIZING);
    build->key_offset = version->runtime_key
                            ?: (BUILDS_ADDRESSES_IN_STEPS ? find_key_in_steps : find_key)(
                                   &code, symbols[THIS_THREAD_STATE].st_value, &symbols[RUNTIME]);
    /* The GIL's two mutexes come before it, and the table's offsets are for those of 40 bytes. */
    build->key_shift_with_glibc = version->runtime_key ? 2 * (ARCH_GLIBC_MUTEX_SIZE - 40) : 0;
    build->evaluator[0].start = symbols[EVALUATOR].st_value;
    build->evaluator[0].end = symbols[EVALUATOR].st_value + symbols[EVALUATOR].st_size;
    find_cold_part(build, &code);
    code_deinit(&code);
    if (!build->key_offset)
        return false;
    build->layout = version->layout;
    return true;
}

/* As PY_VERSION_HEX has it; 0 if it is older than 3.10. Py_Version came with 3.11. */
static uint32_t read_version(const struct module *module, const GElf_Sym *symbols)
{
    if (symbols[VERSION].st_value)
        return word_at(module, symbols[VERSION].st_value);
    return symbols[SINCE_3_10].st_value ? 0x030a00f0 : 0;
}

static void judge(struct python_build *build, const struct module *module, const GElf_Sym *symbols)
{
    uint32_t number = read_version(module, symbols), major = number >> 24;
    uint32_t minor = number >> 16 & 0xff;
    const struct python_version *version = major == 3 ? python_version_find(minor) : NULL;
    const char *kind = NULL;

    if (!number)
        strcpy(build->unsupported, "a Python before 3.10");
    else if (!version)
        kind = "";
    else if (symbols[FREE_THREADED].st_value)
        kind = "free-threaded ";
    else if ((number & 0xff) < FIRST_RELEASE_CANDIDATE)
        kind = "a preview of ";
    else if (!read_layout(build, module, symbols, version))
        kind = "an unusual build of ";
    if (kind)
        snprintf(build->unsupported, sizeof(build->unsupported), "%sPython %u.%u", kind, major,
                 minor);
}

void python_build_read(struct python_build *build, const struct module *module)
{
    GElf_Sym symbols[KNOWN_SYMBOLS] = {0};

    *build = (struct python_build){0};
    if (!module_is_native(module))
        return;
    find_symbols(module, ".dynsym", symbols);
    /* A program that embeds the static library need not export it. */
    if (!symbols[THIS_THREAD_STATE].st_value)
        find_symbols(module, ".symtab", symbols);
    build->runtime = symbols[RUNTIME].st_value;
    build->code_type = symbols[CODE_TYPE].st_value;
    if (symbols[PYPY].st_value)
        strcpy(build->unsupported, "PyPy");
    else if (build->code_type && (symbols[EVALUATOR].st_value || symbols[OLD_EVALUATOR].st_value))
        judge(build, module, symbols);
    build->is_interpreter = build->layout.minor || *build->unsupported;
    if (ARCH_THREAD_RECORD_IS_BELOW && (build->is_interpreter || strstr(module->path, "libc")))
        build->thread_record_below =
            find_thread_record(module, ".dynsym") ?: find_thread_record(module, ".symtab");
}

bool python_build_is_evaluator(const struct python_build *build, uint64_t address)
{
    for (size_t i = 0; i < ARRAY_SIZE(build->evaluator); i++)
        if (address >= build->evaluator[i].start && address < build->evaluator[i].end)
            return true;
    return false;
}
