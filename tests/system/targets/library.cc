// Allocates through the standard library, a wrapper and libc, from a namespace that Rust has too.
#include <cstdlib>
#include <cstring>
#include <map>
#include <vector>

#define SITE __attribute__((noipa))

void *volatile kept;

SITE void *xmalloc(size_t bytes)
{
    return kept = malloc(bytes);
}

namespace core
{

SITE void index_books()
{
    auto *books = new std::map<int, std::vector<char>>;

    (*books)[1].resize(1009);
    kept = books;
}

} // namespace core

SITE void copy_title(const char *title)
{
    kept = strdup(title);
}

SITE void shelve()
{
    kept = xmalloc(2003);
    kept = xmalloc(3001);
}

int main()
{
    core::index_books();
    copy_title("twelve bytes");
    shelve();
    return 0;
}
