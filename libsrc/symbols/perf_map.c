#include "symbols/perf_map.h"

#include <sys/stat.h>

#include "elf/root_file.h"

enum {
    MAX_FILE_BYTES = 512 << 20,
    MAX_SYMBOLS = 8 << 20,
    MAX_LINE = 4096,
};

/* "START SIZE name", in hexadecimal. Code is replaced in place, so a later line wins. */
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

    for (int c; at++ < MAX_FILE_BYTES && (c = getc_unlocked(file)) != EOF;) {
        if (c != '\n') {
            if (length < MAX_LINE - 1)
                line[length++] = c;
            continue;
        }
        line[TAKE_LEAVING(length, 0)] = '\0';
        map->consumed = at;
        if (map->table.symbols.count < MAX_SYMBOLS)
            add_line(&map->table, line);
    }
}

void perf_map_refresh(struct perf_map *map)
{
    AUTO_FREE char *path = xasprintf("/tmp/perf-%d.map", map->pid);
    AUTO_CLOSE int fd = root_file_open(map->root_fd, path, false);
    struct stat status;

    if (fd < 0 || fstat(fd, &status))
        return;
    if (status.st_dev != map->device || status.st_ino != map->inode ||
        status.st_size < map->consumed) {
        symbol_table_deinit(&map->table);
        map->device = status.st_dev;
        map->inode = status.st_ino;
        map->consumed = 0;
    }
    AUTO_FCLOSE FILE *file = fdopen(fd, "r");

    if (!file)
        return;
    (void)TAKE_FD(fd);
    if (fseeko(file, map->consumed, SEEK_SET) == 0)
        read_lines(map, file);
}
