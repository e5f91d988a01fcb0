// Leaks that suppressions must tell apart. Each size is a bit of its own, so a sum names them.
#include <cstdlib>
#include <cstring>
#include <new>

#define SITE __attribute__((noipa))
#define INLINE __attribute__((always_inline)) inline

void *volatile last;

struct Cache {
    SITE static void fill(int)
    {
        last = malloc(1 << 7);
    }
    SITE static void fill(const char *)
    {
        last = malloc(1 << 8);
    }
    INLINE static void grow(long)
    {
        last = malloc(1 << 9);
    }
};

template <class T> SITE void make()
{
    last = malloc(1 << 10);
}

SITE static void zeroed()
{
    last = calloc(1 << 11, 1);
}

SITE void objects()
{
    struct Object {
        char bytes[1 << 12];
    };
    last = new Object;
    last = new char[1 << 13];
    last = new (std::nothrow) char[1 << 14];
}

extern "C" SITE void in_c_in_c(void *none)
{
    void *block;

    last = realloc(none, 1 << 15);
    last = aligned_alloc(64, 1 << 16);
    last = posix_memalign(&block, 64, 1 << 17) ? nullptr : block;
}

// LeakSanitizer would take a stale pointer on the stack for a reference.
SITE void wipe_stack()
{
    char junk[1 << 14];

    explicit_bzero(junk, sizeof(junk));
}

int main()
{
    Cache::fill(1);
    Cache::fill("");
    Cache::grow(1);
    make<int>();
    zeroed();
    objects();
    in_c_in_c(nullptr);
    last = nullptr;
    wipe_stack();
}
