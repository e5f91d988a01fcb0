/* --listen and --token-file. */
#pragma once

#include "endpoint/endpoint.h"

/* Opens the endpoint, and says where it is. `token_file` may be NULL. */
struct endpoint *record_listen(const char *address, const char *token_file, int wake_fd,
                               struct error *err);
