#include "types/callees.h"

#include "base/text.h"
#include "disasm/plt.h"

static bool returns_its_destination(const char *name)
{
    static const char *const functions[] = {"memset", "memcpy", "memmove", "strcpy", "strncpy"};

    name += strncmp(name, "__", 2) ? 0 : 2;
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        size_t length = strlen(functions[i]);

        if (!strncmp(name, functions[i], length))
            return !name[length] || !strcmp(name + length, "_chk");
    }
    return false;
}

bool callee_returns_block(struct callee callee)
{
    return !strstr(callee.name, "posix_memalign");
}

int callee_returned_argument(struct annotated_code *code, struct callee callee)
{
    /* Unoptimised code calls the placement form, which does nothing else. */
    if (strcmp(callee.name, "operator new") == 0 && callee.function.addr &&
        type_tag(function_parameter(code, &callee.function, 1)) == DW_TAG_pointer_type)
        return 1;
    return returns_its_destination(callee.name) ? 0 : -1;
}

bool callee_never_returns(struct callee callee)
{
    return (callee.function.addr && dwarf_hasattr_integrate(&callee.function, DW_AT_noreturn)) ||
           plt_never_returns(callee.name);
}

static enum request request_of(const char *name)
{
    const char *found = strstr(name, "operator new");

    if (!found)
        return REQUEST_BYTES;
    return strcmp(found, "operator new") == 0     ? REQUEST_NEW
           : strcmp(found, "operator new[]") == 0 ? REQUEST_NEW_ARRAY
                                                  : REQUEST_BYTES;
}

static struct value size_asked(const char *name, const struct value arguments[REGISTER_ARGUMENTS])
{
    struct value unknown = value_unknown(0);

    if (strstr(name, "calloc")) {
        int fixed = value_is_exact(arguments[1], FROM_ZERO);

        if (!value_is_exact(arguments[fixed], FROM_ZERO))
            return unknown;
        return value_multiply(arguments[!fixed], arguments[fixed].offset, 0);
    }
    if (ends_with(name, "realloc") || ends_with(name, "aligned_alloc") ||
        ends_with(name, "memalign"))
        return arguments[1];
    return request_of(name) || strstr(name, "malloc") ? arguments[0] : unknown;
}

/* What the request is a multiple of, where size_asked() does not tell; 0 if nothing shows it. */
static uint64_t element_size_of(const char *name, const struct value arguments[REGISTER_ARGUMENTS])
{
    int count_at = ends_with(name, "reallocarray") ? 1 : strstr(name, "calloc") ? 0 : -1;

    if (count_at >= 0) {
        struct value count = arguments[count_at], size = arguments[count_at + 1];
        bool is_one = value_is_exact(count, FROM_ZERO) && count.offset == 1;

        return !is_one && value_is_exact(size, FROM_ZERO) ? size.offset : 0;
    }
    /* A wrapper of any name takes its size first, or after a pool or the old block. */
    for (int i = 0; i < 2; i++)
        if (!arguments[i].origin && (int64_t)arguments[i].step > 1 &&
            (int64_t)arguments[i].offset % (int64_t)arguments[i].step == 0)
            return arguments[i].step;
    return 0;
}

void callee_note_request(struct annotated_code *code, struct callee callee,
                         const struct value arguments[REGISTER_ARGUMENTS], bool innermost,
                         struct clues *clues)
{
    struct value size = size_asked(callee.name, arguments);
    bool known = !size.origin && (size.step != 1 || size.offset);
    enum request request = request_of(callee.name);

    if (innermost || request || (known && !clues->size.offset))
        clues->size = size.origin ? value_unknown(0) : size;
    if (!known || strstr(callee.name, "calloc"))
        clues->element_size = element_size_of(callee.name, arguments) ?: clues->element_size;
    if (innermost || request)
        clues->request = request;
    if (!innermost || !callee.function.addr)
        return;
    /* A function that ends by jumping to the allocator is not on the stack. */
    struct type returned = type_pointee(type_of(code, &callee.function));

    clues_add(clues, (struct claim){returned, 0, BY_RETURN});
    clues->single |= type_is_class(returned) && !die_is_c(&callee.function);
}

/* For a constructor in another module: "ns::Name::Name". */
static struct type class_constructed_by(struct annotated_code *code, const char *name)
{
    const char *last = strrchr(name, ':');
    struct type type = {.code = code};

    if (!code->info || !last)
        return (struct type){0};
    size_t length = strlen(last + 1);

    if ((size_t)(last - name) <= length || memcmp(last - 1 - length, last + 1, length) != 0)
        return (struct type){0};
    AUTO_FREE char *class_name = xasprintf("%.*s", (int)(last - 1 - name), name);

    return definitions_class(&code->definitions, class_name, &type.die) ? type : (struct type){0};
}

static bool takes_one_register(struct type type)
{
    uint64_t encoding;

    type = type_bare(type);
    if (type_tag(type) == DW_TAG_base_type)
        return type_size(type) <= WORD && die_number(&type.die, DW_AT_encoding, &encoding) &&
               encoding != DW_ATE_float && encoding != DW_ATE_complex_float;
    return type.code && !type_is_class(type) && type_tag(type) != DW_TAG_ptr_to_member_type;
}

static void note_parameters(struct annotated_code *code, Dwarf_Die *function,
                            const struct value arguments[REGISTER_ARGUMENTS], struct clues *clues)
{
    /* The place for a result may come before the arguments. */
    if (type_is_class(type_of(code, function)))
        return;
    for (int i = 0; i < REGISTER_ARGUMENTS; i++) {
        struct type type = function_parameter(code, function, i);

        if (!takes_one_register(type))
            return;
        if (value_is_exact(arguments[i], FROM_BLOCK))
            clues_add(clues, (struct claim){type_pointee(type), arguments[i].offset, BY_PARAMETER});
    }
}

void callee_note_arguments(struct annotated_code *code, struct callee callee,
                           const struct value arguments[REGISTER_ARGUMENTS], struct clues *clues)
{
    struct type constructed = {0};

    if (value_is_exact(arguments[0], FROM_BLOCK))
        constructed = callee.function.addr ? function_constructs(code, &callee.function)
                                           : class_constructed_by(code, callee.name);
    if (constructed.code)
        clues_add(clues, (struct claim){constructed, arguments[0].offset, BY_CONSTRUCTOR});
    else if (callee.function.addr && !callee.is_clone)
        note_parameters(code, &callee.function, arguments, clues);
}
