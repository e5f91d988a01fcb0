/* Stands in for a command: passes on the signals by which people and supervisors steer one. */
#pragma once

#include <sys/types.h>

/* From now on HUP, INT, TERM, QUIT, USR1 and USR2 go to that child, and mean nothing to us. */
void relay_start(pid_t pid, int pidfd);

/* Takes them back, if it had started. Those that would have killed us are ignored instead. */
void relay_stop(void);
