#include "allocators/sampler_sites.h"

#include "allocators/sampler_protocol.h"

#define LIBRARY_NAME "libmemscope_sampler.so"

static bool add_site(const struct module *module, const GElf_Shdr *code, const GElf_Shdr *switches,
                     unsigned index, struct module_sites *found)
{
    struct site site = {
        .role = index == SAMPLER_ALLOC_SITE  ? SITE_SAMPLED_ALLOC
                : index == SAMPLER_FREE_SITE ? SITE_SAMPLED_FREE
                                             : SITE_SWITCH,
        .address = code->sh_addr + index * SAMPLER_SITE_SIZE,
    };
    char bytes[SAMPLER_SITE_SIZE];

    site.end_address = site.address + SAMPLER_SITE_SIZE;
    site.pointer = site.role != SITE_SWITCH;
    site.size = site.role == SITE_SAMPLED_ALLOC ? 2 : 0;
    site.name = site.size ? "sampled allocation" : site.pointer ? "sampled free" : "sampler switch";
    if (module_read(module, site.address, bytes, sizeof(bytes)) != sizeof(bytes) ||
        memcmp(bytes, SAMPLER_SITE_CODE, sizeof(bytes)) != 0 ||
        !module_offset_of(module, site.address, &site.offset) ||
        !module_offset_of(module, switches->sh_addr + index * sizeof(uint16_t), &site.semaphore))
        return false;
    vec_push(&found->sites, site);
    return true;
}

bool sampler_sites_find(const struct module *module, uint64_t period, struct module_sites *found)
{
    GElf_Shdr code, switches;

    if (!module_section(module, SAMPLER_SITES_SECTION, &code) ||
        !module_section(module, SAMPLER_SWITCHES_SECTION, &switches) ||
        switches.sh_size < sizeof(struct sampler_switches) || !(switches.sh_flags & SHF_WRITE))
        return false;
    found->is_sampler = true;
    if (!period)
        return true;
    if (period > UINT32_MAX)
        period = 1U << (SAMPLER_PERIOD_BITS - 1);
    /* Sampling starts with the last site, when the period is whole and frees are seen. */
    bool sound = true;

    for (unsigned bit = SAMPLER_PERIOD_BITS; bit--;)
        if (period >> bit & 1)
            sound &= add_site(module, &code, &switches, bit, found);
    sound &= add_site(module, &code, &switches, SAMPLER_FREE_SITE, found);
    sound &= add_site(module, &code, &switches, SAMPLER_ALLOC_SITE, found);
    if (!sound) {
        found->sites.count = 0;
        vec_push(&found->problems, xstrdup("the target's " LIBRARY_NAME " is damaged; restart the "
                                           "target with the one that came with this memscope"));
    }
    return true;
}

char *sampler_library_path(struct error *err)
{
    static const char *const folders[] = {".", "lib"};
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);

    if (!program) {
        error_format(err, "cannot find this program's folder: %m; is /proc mounted?");
        return NULL;
    }
    *strrchr(program, '/') = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        AUTO_FREE char *guess = xasprintf("%s/%s/" LIBRARY_NAME, program, folders[i]);
        AUTO_FREE char *path = realpath(guess, NULL);

        if (path && strpbrk(path, ": ")) {
            error_format(err, "%s cannot be preloaded from a path with a space or a colon; move it",
                         path);
            return NULL;
        }
        if (path)
            return TAKE(path);
    }
    error_format(err, "cannot find " LIBRARY_NAME " in %s or %s/%s; install memscope again",
                 program, program, folders[1]);
    return NULL;
}
