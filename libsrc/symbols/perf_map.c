#include "symbols/perf_map.h"

#include <sys/param.h>
#include <zlib.h>

#include "elf/root_file.h"

enum {
    MAX_FILE_BYTES = 512 << 20,
    MAX_SYMBOLS = 8 << 20,
    MAX_LINE = 4096,
    CHUNK = 64 << 10,
};

/* "START SIZE name", in hexadecimal. Of lines that agree on the name, the latest gives the start.
 */
static void add_line(struct symbol_table *table, const char *line)
{
    char *size, *name;
    struct symbol symbol = {.address = strtoull(line, &size, 16), .age = table->symbols.count};

    symbol.size = strtoull(size, &name, 16);
    size_t blanks = strspn(name, " \t"), length = strcspn(name + blanks, "\r\n");

    if (!symbol.size || !blanks || !length)
        return;
    symbol.name = symbol_table_keep(table, name + blanks, length);
    vec_push(&table->symbols, symbol);
}

static void read_lines(struct perf_map *map, FILE *file)
{
    char line[MAX_LINE];
    size_t length = 0;
    off_t at = map->consumed;
    uint32_t checksum = map->checksum;

    for (int c; at++ < MAX_FILE_BYTES && (c = getc_unlocked(file)) != EOF;) {
        checksum = crc32(checksum, &(unsigned char){c}, 1);
        if (c != '\n') {
            if (length < MAX_LINE - 1)
                line[length++] = c;
            continue;
        }
        line[TAKE_LEAVING(length, 0)] = '\0';
        map->consumed = at;
        map->checksum = checksum;
        if (map->table.symbols.count < MAX_SYMBOLS)
            add_line(&map->table, line);
    }
}

/* Neither the size nor the time of a file tells one that grew from one that was written anew. */
static bool begins_as_before(const struct perf_map *map, FILE *file)
{
    unsigned char chunk[CHUNK];
    uint32_t checksum = 0;
    off_t left = map->consumed;

    for (size_t got; (got = fread(chunk, 1, MIN(left, CHUNK), file)); left -= got)
        checksum = crc32(checksum, chunk, got);
    return !left && checksum == map->checksum;
}

void perf_map_refresh(struct perf_map *map)
{
    AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", map->pid);
    AUTO_CLOSE int fd = root_file_open(map->root_fd, path, false);
    AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");

    if (!file)
        return;
    (void)TAKE_FD(fd);
    if (!begins_as_before(map, file)) {
        symbol_table_deinit(&map->table);
        map->consumed = map->checksum = 0;
        rewind(file);
    }
    read_lines(map, file);
}
