/* Text that is gathered in memory, to be shown once it is whole. */
#pragma once

#include "shell/session.h"

struct draft {
    FILE *stream;
    VEC(char) text;
};

void draft_init(struct draft *draft);
void draft_deinit(struct draft *draft);
#define AUTO_DRAFT CLEANUP(draft_deinit)

void draft_write(struct draft *draft, FILE *out);

/* To the session's output, through a pager where that is due. */
void draft_show(struct draft *draft, struct session *session);
