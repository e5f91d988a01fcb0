/* What a launched command is given: its user, its environment, its limits. */
#pragma once

#include "base/error.h"
#include "process/launcher.h"

/* By name or by number. */
int find_user(const char *name, uid_t *uid, gid_t *gid, struct error *err);

/* Does all that is not safe between fork and exec. */
struct child_setup *child_setup_create(const struct launch *launch, struct error *err);
void child_setup_destroy(struct child_setup *setup);

/* In the child. Waits for a byte on `go_fd`. If exec fails, writes errno to `report_fd`. */
__attribute__((noreturn)) void child_run(const struct child_setup *setup, int go_fd, int report_fd);

/* Raises our limit on descriptors, of which probes take many. Commands get the old one. */
void raise_descriptor_limit(void);
