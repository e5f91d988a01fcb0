/* Two functions of the same code, which a linker can fold, and one function with two names. */
#include <glob.h>

#include "scenario.h"

/* clang-format off */
FRAME void make_apples(size_t size) { USE(malloc(size)); }
FRAME void make_pears(size_t size) { USE(malloc(size)); }
FRAME void make_plums(size_t size) { USE(calloc(size, 1)); }
void make_prunes(size_t size) __attribute__((weak, alias("make_plums")));
#ifdef STRONG_ALIAS
void make_damsons(size_t size) __attribute__((alias("make_plums")));
#endif
/* clang-format on */

void (*volatile hook)(size_t) = make_pears;

int main(void)
{
    make_apples(1009);
    make_pears(1013);
    hook(1019);
    make_prunes(1021);
    return glob64("/", 0, NULL, &(glob64_t){0});
}
