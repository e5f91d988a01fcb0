#include "types/standard_library.h"

#include "base/text.h"
#include <fnmatch.h>

/* Functions that allocate nothing but characters, and often come without DWARF. */
static const struct text_source {
    const char *pattern, *character, *wrapper;
    uint64_t size;
} text_sources[] = {
    {"std::__*::basic_string<char, std::*char_traits<char>, std::*allocator<char> >::*", "char",
     "std::string", 1},
    {"std::__*::basic_string<wchar_t, std::*char_traits<wchar_t>, std::*allocator<wchar_t> >::*",
     "wchar_t", "std::wstring", 4},
    {"strdup", "char", NULL, 1},
    {"strndup", "char", NULL, 1},
    {"getdelim", "char", NULL, 1},
};

/* Their first template argument is what they hold. */
static const char *const nodes[] = {
    "std::_Rb_tree_node<*",
    "std::_List_node<*",
    "std::_Fwd_list_node<*",
    "std::__detail::_Hash_node<*",
    "std::_Sp_counted_ptr_inplace<*",
    "std::__?::__tree_node<*",
    "std::__?::__list_node<*",
    "std::__?::__forward_list_node<*",
    "std::__?::__hash_node<*",
    "std::__?::__shared_ptr_emplace<*",
    "alloc::rc::RcBox<*",
    "alloc::rc::RcInner<*",
    "alloc::sync::ArcInner<*",
};

static bool starts(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool judge_text(const char *function, struct verdict *verdict)
{
    for (const struct text_source *it = text_sources; it < text_sources + ARRAY_SIZE(text_sources);
         it++) {
        if (fnmatch(it->pattern, function, 0) == 0) {
            *verdict = (struct verdict){.builtin = it->character,
                                        .wrapper = it->wrapper,
                                        .size = it->size,
                                        .multiplicity = ARRAY_OF_OBJECTS,
                                        .evidence = BY_FUNCTION};
            return true;
        }
    }
    return false;
}

static struct verdict allocated_as(struct type type, enum multiplicity multiplicity)
{
    return (struct verdict){.type = type,
                            .size = type_size(type),
                            .multiplicity = multiplicity,
                            .evidence = BY_ALLOCATOR};
}

/* Code that several functions were folded into has the DWARF of any one of them. */
static bool is_trusted(const struct trail_function *function)
{
    return function->die.addr &&
           !image_is_shared(function->at.code->image, function->at.return_address - 1);
}

static bool is_standard_allocate(const char *name)
{
    return (starts(name, "std::") || starts(name, "__gnu_cxx::")) && ends_with(name, "::allocate");
}

/* The std::allocator among the template arguments of a method's class. Its length, or 0. */
static size_t find_allocator(const char *method, const char **allocator)
{
    int depth = 0;

    *allocator = NULL;
    for (const char *at = method; *at && starts(method, "std::"); at++) {
        if (depth == 1 && (at[-1] == '<' || at[-1] == ' ') && starts(at, "std::allocator<"))
            *allocator = at;
        depth += (*at == '<') - (*at == '>');
        if (*at == '>' && (!depth || *allocator) && depth <= 1)
            return *allocator ? at - *allocator : 0;
    }
    return 0;
}

/* A container's method that was folded and then inlined names another element than its caller. */
static bool containers_agree(struct trail *trail, struct trail_function *function)
{
    const char *first = NULL, *allocator;
    size_t length;

    while ((length = find_allocator(function->name, &allocator))) {
        bool of_nodes = starts(function->name, "std::__detail::_Hashtable_alloc<");

        if (first && strncmp(first, allocator, length + 1) != 0)
            return false;
        if (!of_nodes)
            first = allocator;
        if (!trail_next(trail, function))
            break;
    }
    return true;
}

static struct type allocated_by(struct trail_function *allocate)
{
    return is_trusted(allocate) ? type_pointee(type_of(allocate->at.code, &allocate->die))
                                : (struct type){0};
}

static bool judge_cxx(struct trail *trail, struct trail_function *function, struct clues *clues,
                      struct verdict *verdict)
{
    while (starts(function->name, "operator new") || strstr(function->name, "::__libcpp_"))
        if (!trail_next(trail, function))
            return false;
    /* A string's _M_create ends by jumping to operator new. */
    if (judge_text(annotated_callee_before(function->at.code, function->at.return_address).name,
                   verdict))
        return true;
    if (!is_standard_allocate(function->name)) {
        /* An allocator of the user's may be an arena, so its word is only one clue. */
        if (ends_with(function->name, "::allocate"))
            clues_add(clues, (struct claim){allocated_by(function), 0, BY_RETURN});
        return judge_text(function->name, verdict);
    }
    struct type type;

    /* gcc folds the innermost allocate() of types of one size, but inlines the outer ones first. */
    do
        type = allocated_by(function);
    while (trail_next(trail, function) && is_standard_allocate(function->name));
    if (!judge_text(function->name, verdict) && containers_agree(trail, function))
        *verdict = allocated_as(type, ARRAY_OF_OBJECTS);
    return true;
}

/* The v0 scheme writes a method as <Type>::name. */
static bool in_rust(const struct trail_function *function, const char *path)
{
    return starts(function->name + (*function->name == '<'), path);
}

static bool is_rust_plumbing(const struct trail_function *function)
{
    return in_rust(function, "alloc::alloc::") || in_rust(function, "std::sys::") ||
           in_rust(function, "std::alloc::") || in_rust(function, "core::alloc::") ||
           strstr(function->name, "__rust_") || strstr(function->name, "__rdl_") ||
           starts(function->name, "__rg_");
}

static struct type rust_argument(struct trail_function *function)
{
    struct annotated_code *code = function->at.code;
    Dwarf_Die origin = function->die;

    if (!is_trusted(function))
        return (struct type){0};
    die_follow(&function->die, DW_AT_abstract_origin, &origin);
    return type_argument(code, &origin, "T");
}

static bool is_method_of(const struct trail_function *function, const char *path)
{
    return in_rust(function, path) && !strstr(function->name, " as ");
}

/*
 * rustc folds the growing code of all elements of one size, and leaves no trace of it. The
 * outermost of a Vec's methods is the one most likely to be inlined into its user.
 */
static struct type rust_element(struct trail *trail, struct trail_function *function)
{
    struct type type = {0};

    while (in_rust(function, "alloc::raw_vec::"))
        if (!trail_next(trail, function))
            return type;
    while (is_method_of(function, "alloc::vec::Vec<") ||
           is_method_of(function, "alloc::collections::vec_deque::VecDeque<")) {
        type = rust_argument(function);
        if (!trail_next(trail, function))
            break;
    }
    /* vec![x; n] goes to RawVec directly. */
    if (!type.code && strstr(function->name, "SpecFromElem>::from_elem"))
        type = rust_argument(function);
    return type;
}

static bool judge_rust(struct trail *trail, struct trail_function *function,
                       struct verdict *verdict)
{
    while (is_rust_plumbing(function) || in_rust(function, "alloc::boxed::box_new"))
        if (!trail_next(trail, function))
            return true;
    if (in_rust(function, "alloc::raw_vec::")) {
        *verdict = allocated_as(rust_element(trail, function), ARRAY_OF_OBJECTS);
        if (is_method_of(function, "alloc::string::String"))
            verdict->wrapper = "String";
    } else if (is_method_of(function, "alloc::boxed::Box<") && ends_with(function->name, "::new")) {
        *verdict = allocated_as(rust_argument(function), ONE_OBJECT);
    }
    return true;
}

bool standard_library_judge(struct trail *trail, struct clues *clues, struct verdict *verdict)
{
    struct trail_function function = {0};

    if (!trail_next(trail, &function))
        return false;
    if (is_rust_plumbing(&function) || in_rust(&function, "alloc::raw_vec::"))
        return judge_rust(trail, &function, verdict);
    return judge_cxx(trail, &function, clues, verdict);
}

/* A map's value is of more use than the pair around it, if it is a class of the user's. */
static struct type mapped_type(struct type pair)
{
    struct type bare = type_bare(pair), key = {0}, mapped = {0};
    AUTO_FREE char *name = type_name(pair);

    if (fnmatch("std::?(__?::)@(pair|__value_type|__hash_value_type)<*", name, FNM_EXTMATCH))
        return pair;
    die_each_child (child, &bare.die)
        if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
            *(key.code ? &mapped : &key) = type_of(bare.code, &child);
    AUTO_FREE char *mapped_name = type_name(mapped);
    bool in_map =
        !strstr(name, "::pair<") || (key.code && dwarf_tag(&key.die) == DW_TAG_const_type);

    return in_map && type_is_class(mapped) && !starts(mapped_name, "std::") ? mapped : pair;
}

struct type standard_library_payload(struct type type)
{
    AUTO_FREE char *name = type_name(type);

    type = type_bare(type);
    for (size_t i = 0; type_is_class(type) && i < ARRAY_SIZE(nodes); i++)
        if (fnmatch(nodes[i], name, 0) == 0)
            return mapped_type(type_argument(type.code, &type.die, NULL));
    return (struct type){0};
}
