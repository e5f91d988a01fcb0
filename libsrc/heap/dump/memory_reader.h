/*
 * Reads an address space through two small buffers: a window that moves forward through long
 * stretches, and a page for single words elsewhere. Memory that was never written reads as zeros.
 */
#pragma once

#include "heap/dump/address_space.h"

enum {
    WORD_SIZE = sizeof(uint64_t)
};

struct reader_buffer {
    uint64_t start, size; /* in bytes */
    uint64_t *words;
};

/* How far a pass in the order of addresses has come. What it has skipped counts as done. */
struct reader_pass {
    uint64_t start_ns; /* 0 outside one */
    size_t runs;       /* those behind it, */
    uint64_t bytes;    /* and their size */
};

struct reader {
    const struct address_space *space;
    struct scan_limits *limits;
    struct reader_buffer window, page;
    uint64_t done, total; /* bytes, for progress */
    struct reader_pass pass;

    /* After a failure everything reads as zeros, so callers need check only now and then. */
    bool failed;
    struct error error;
};

void reader_init(struct reader *reader, const struct address_space *space,
                 struct scan_limits *limits);
void reader_deinit(struct reader *reader);

/* Moves the window to the first written word in [address, end). False if there is none. */
bool reader_move(struct reader *reader, uint64_t address, uint64_t end);

static inline bool reader_window_has(const struct reader *reader, uint64_t address)
{
    return address - reader->window.start < reader->window.size;
}

uint64_t reader_word_elsewhere(struct reader *reader, uint64_t address);

/* The aligned word that holds the address. It leaves the window where it is. */
static inline uint64_t reader_word(struct reader *reader, uint64_t address)
{
    return reader_window_has(reader, address)
               ? reader->window.words[(address - reader->window.start) / WORD_SIZE]
               : reader_word_elsewhere(reader, address);
}

/* Moves `*address` on to a written word before `end`, and the window to it. False at the end. */
static inline bool reader_seek(struct reader *reader, uint64_t *address, uint64_t end)
{
    if (*address >= end)
        return false;
    if (reader_window_has(reader, *address))
        return true;
    if (!reader_move(reader, *address, end))
        return false;
    *address = reader->window.start;
    return true;
}

/* Each read checks the limits. This is for a long loop that may read nothing. */
bool reader_in_time(struct reader *reader);

/* 0, or -1 with the cause of the first failure. */
int reader_check(const struct reader *reader, struct error *err);
