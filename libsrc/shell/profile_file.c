#include "shell/profile_file.h"

#include "cli/busy.h"
#include "cli/signals.h"
#include "profile/file/file.h"

struct profile *open_with_progress(const char *path, FILE *messages, struct error *err)
{
    AUTO_BUSY struct busy *busy __attribute__((unused)) = busy_begin(messages, "reading the file");
    INTERRUPTIBLE;
    AUTO_PROFILE struct profile *profile = profile_open(path, err);

    if (interrupted()) {
        error_format(err, "interrupted");
        return NULL;
    }
    return TAKE(profile);
}

int save_with_progress(const struct profile *profile, const char *path, FILE *messages,
                       struct error *err)
{
    AUTO_BUSY struct busy *busy __attribute__((unused)) = busy_begin(messages, "saving");
    INTERRUPTIBLE;

    return profile_save(profile, path, err);
}
