#pragma once

#include "shell/session.h"

/* Runs what is typed on standard input, until `quit`, the input's end, SIGTERM or SIGHUP. */
void prompt_run(struct session *session);
