/* tracefs, mounted where no one else sees it, and the uprobes that we define there. */
#pragma once

#define TRACEFS_GROUP "memscope"

/* A descriptor for its root, or -1 with errno. */
int tracefs_open(void);

/* The whole of a file, or NULL. The caller frees it. */
char *tracefs_read(int tracefs, const char *path);

/*
 * Opens the list of uprobes for more lines. Until it is closed, no other run sweeps, so a new
 * definition is safe until it is in use.
 */
int tracefs_lock_uprobes(int tracefs);

/* Removes our definitions that no one uses: this run's, and those of runs that were killed. */
void tracefs_sweep(int tracefs);
