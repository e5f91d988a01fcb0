/* The sites of the sampler library. */
#pragma once

#include "allocators/sites.h"

/* False if the module is not the sampler. With a period of 0 it gets no sites. */
bool sampler_sites_find(const struct module *module, uint64_t period, struct module_sites *found);
