/* A pool that is never inlined, and other functions of its name that always are. */
#include <vector>

#include "scenario.h"

static char heap[1 << 20];
volatile size_t size = 1009;

/* clang-format off */
namespace {
struct Arena { FRAME void *allocate(size_t bytes) { return heap + bytes; } };
struct Other { __attribute__((always_inline)) void *allocate(size_t) { return heap + size; } };
}

int main()
{
    std::vector<char> bytes(size);

    USE(bytes.data()); USE(Other().allocate(1)); USE(Arena().allocate(size));
    return 0;
}
