/* Why a scanned process is so large, in words. */
#pragma once

#include "views/model/holder_tree.h"
#include "views/model/scan_parts.h"

struct scan_verdict {
    char *cause;   /* the largest one */
    char *next;    /* what to try */
    char *command; /* with which `next` ends; NULL if it names none */
};

struct scan_verdict scan_verdict_of(const struct selection *selection,
                                    const struct resident_parts *parts, const holder_tree *holders);
void scan_verdict_deinit(struct scan_verdict *verdict);

/* A few words on what a part is. */
const char *memory_part_meaning(enum memory_part part);
