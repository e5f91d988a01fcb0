#include "scratch.h"

#include "unit.h"

#include <ftw.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

int scratch_enter(void **state)
{
    char *path = *state = xasprintf("%s/memscope-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");

    return mkdtemp(path) ? chdir(path) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int scratch_leave(void **state)
{
    AUTO_FREE char *path = *state;

    return chdir("/") < 0 ? -1 : nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void scratch_write(const char *path, const void *bytes, size_t size)
{
    AUTO_FCLOSE FILE *file = fopen(path, "w");

    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
}

char *scratch_read(const char *path, size_t *size)
{
    AUTO_FCLOSE FILE *file = fopen(path, "r");
    struct stat status;

    assert_non_null(file);
    assert_int_equal(fstat(fileno(file), &status), 0);
    char *bytes = xcalloc(status.st_size + 1, 1);

    assert_int_equal(fread(bytes, 1, status.st_size, file), status.st_size);
    if (size)
        *size = status.st_size;
    return bytes;
}
