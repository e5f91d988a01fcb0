/* A module is an ELF file that a target has mapped. It stays open, even if it is deleted. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"

struct module {
    char *path; /* as the target knows it */
    int fd;
    uint64_t size; /* of the file */
    int root_fd;   /* the target's root folder, for files that belong with this one; borrowed */
    Elf *elf;
    GElf_Ehdr header;
    VEC(GElf_Phdr) segments;
    const unsigned char *build_id; /* NULL if there is none */
    size_t build_id_size;
    uint64_t build_id_address; /* 0 if it is not loaded */
};

/* Takes over `fd`, even on failure. `root_fd` may be -1. */
struct module *module_open(int fd, const char *path, int root_fd, struct error *err);
void module_close(struct module *module);

/* The segment that loads an address from the file, or NULL. */
const GElf_Phdr *module_segment_at(const struct module *module, uint64_t address);

/* Between the ELF file's own addresses and offsets into it. False if no segment loads the place. */
bool module_offset_of(const struct module *module, uint64_t address, uint64_t *offset);
bool module_address_of(const struct module *module, uint64_t offset, uint64_t *address);

/* Reads what the file loads at an address, up to the segment's end. Returns how much it got. */
size_t module_read(const struct module *module, uint64_t address, void *buffer, size_t size);

/* NULL if there is no such section. */
Elf_Scn *module_section(const struct module *module, const char *name, GElf_Shdr *header);

bool module_has_dwarf(const struct module *module);

/* Whether its code is for the CPU that memscope supports. */
bool module_is_native(const struct module *module);

/* Whether Go's linker made it. It may hold C code too. */
bool module_is_go(const struct module *module);
