#include "ebpf/kmem/page_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

/* The format lists {MASK, "NAME"}, where a mask is what C's preprocessor made of it. */
struct expression {
    const char *at;
    const struct kernel *kernel;
    bool failed;
};

static bool take(struct expression *expression, const char *token)
{
    expression->at += strspn(expression->at, " ");
    if (strncmp(expression->at, token, strlen(token)) != 0)
        return false;
    expression->at += strlen(token);
    return true;
}

static uint64_t read_or(struct expression *expression);

static uint64_t read_name(struct expression *expression)
{
    size_t length = 0;

    while (isalnum(expression->at[length]) || expression->at[length] == '_')
        length++;

    AUTO_FREE char *name = xasprintf("%.*s", (int)length, expression->at);
    int64_t value = isdigit(*name) ? strtoll(name, NULL, 0)
                    : length       ? kernel_enum_value(expression->kernel, name)
                                   : -1;

    expression->at += length;
    expression->failed |= value < 0;
    return value;
}

static uint64_t read_operand(struct expression *expression)
{
    if (take(expression, "~"))
        return ~read_operand(expression);
    if (!take(expression, "("))
        return read_name(expression);
    if (take(expression, "gfp_t)") || take(expression, "unsigned long)"))
        return read_operand(expression);

    uint64_t value = read_or(expression);

    expression->failed |= !take(expression, ")");
    return value;
}

static uint64_t read_shift(struct expression *expression)
{
    uint64_t value = read_operand(expression);

    while (take(expression, "<<"))
        value <<= read_operand(expression) & 63;
    return value;
}

static uint64_t read_and(struct expression *expression)
{
    uint64_t value = read_shift(expression);

    while (take(expression, "&"))
        value &= read_shift(expression);
    return value;
}

static uint64_t read_or(struct expression *expression)
{
    uint64_t value = read_and(expression);

    while (take(expression, "|"))
        value |= read_and(expression);
    return value;
}

void page_names_init(struct page_names *names, const struct kernel *kernel, const char *format)
{
    const char *list = format ? strstr(format, "__print_flags") : NULL;

    *names = (struct page_names){kernel, .struct_size = kernel_struct_size(kernel, "page")};
    while (list && (list = strchr(list, '{'))) {
        struct expression expression = {++list, kernel, false};
        uint64_t mask = read_or(&expression);

        if (!expression.failed && mask && take(&expression, ",") && take(&expression, "\""))
            vec_push(&names->flags,
                     (struct gfp_name){mask, xasprintf("%.*s", (int)strcspn(expression.at, "\""),
                                                       expression.at)});
    }
}

void page_names_deinit(struct page_names *names)
{
    vec_each (flag, &names->flags)
        free(flag->name);
    vec_deinit(&names->flags);
}

static void append(char **text, const char *part)
{
    AUTO_FREE char *before = *text;

    *text = before ? xasprintf("%s|%s", before, part) : xstrdup(part);
}

char *page_names_gfp(const struct page_names *names, uint64_t flags)
{
    char *text = NULL, rest[sizeof("0x") + 16];

    /* The kernel lists combinations before their parts. */
    vec_each (flag, &names->flags) {
        if ((flags & flag->mask) == flag->mask) {
            append(&text, flag->name);
            flags &= ~flag->mask;
        }
    }
    snprintf(rest, sizeof(rest), "%#" PRIx64, flags);
    if (flags || !text)
        append(&text, flags ? rest : "none");
    return text;
}

char *page_names_migrate_type(const struct page_names *names, int type)
{
    const char *name = kernel_enum_name(names->kernel, "migratetype", type);

    return name && strchr(name, '_') ? xstrdup(strchr(name, '_') + 1) : xasprintf("%d", type);
}

char *kmalloc_cache_name(uint64_t size)
{
    if (size > 2ULL * getpagesize())
        return xstrdup("kmalloc-large");
    return xasprintf("kmalloc-%" PRIu64 "%s", size < 1024 ? size : size / 1024,
                     size < 1024 ? "" : "k");
}
