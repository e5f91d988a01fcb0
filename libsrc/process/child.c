#include "process/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "allocators/library_name.h"
#include "base/vec.h"

struct child_setup {
    char *const *argv; /* borrowed: only the fork needs it */
    VEC(char *) environment;
    bool own_session, changes_user;
    uid_t uid;
    gid_t gid;
    VEC(gid_t) groups;
};

static struct rlimit first_limit;

void raise_descriptor_limit(void)
{
    if (!first_limit.rlim_max && getrlimit(RLIMIT_NOFILE, &first_limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){first_limit.rlim_max, first_limit.rlim_max});
}

static void set_variable(struct child_setup *setup, const char *name, const char *value)
{
    char *entry = xasprintf("%s=%s", name, value);

    vec_each (old, &setup->environment) {
        if (!strncmp(*old, entry, strlen(name) + 1)) {
            free(*old);
            *old = entry;
            return;
        }
    }
    vec_push(&setup->environment, entry);
}

static const struct passwd *look_up_user(const char *name, struct error *err)
{
    char *end;
    unsigned long number = strtoul(name, &end, 10);
    const struct passwd *user = getpwnam(name);

    if (!user && *name && !*end && number == (uid_t)number)
        user = getpwuid(number);
    if (!user)
        error_format(err, "there is no user '%s'; give --user a name or uid from /etc/passwd",
                     name);
    return user;
}

int find_user(const char *name, uid_t *uid, gid_t *gid, struct error *err)
{
    const struct passwd *user = look_up_user(name, err);

    if (!user)
        return -1;
    *uid = user->pw_uid;
    *gid = user->pw_gid;
    return 0;
}

static int choose_user(struct child_setup *setup, const char *name, struct error *err)
{
    const struct passwd *user = look_up_user(name, err);
    int count = 0;

    if (!user)
        return -1;
    setup->changes_user = true;
    setup->uid = user->pw_uid;
    setup->gid = user->pw_gid;
    set_variable(setup, "HOME", user->pw_dir);
    set_variable(setup, "USER", user->pw_name);
    set_variable(setup, "LOGNAME", user->pw_name);
    getgrouplist(user->pw_name, setup->gid, &(gid_t){0}, &count);
    getgrouplist(user->pw_name, setup->gid, vec_grow(&setup->groups, count), &count);
    return 0;
}

struct child_setup *child_setup_create(const struct launch *launch, struct error *err)
{
    struct child_setup *setup = xcalloc(1, sizeof(*setup));

    setup->argv = launch->argv;
    setup->own_session = launch->own_session;
    for (char **entry = environ; *entry; entry++)
        vec_push(&setup->environment, xstrdup(*entry));
    if (launch->preload) {
        const char *others = getenv("LD_PRELOAD") ?: "";
        AUTO_FREE char *list = xasprintf("%s%s%s", launch->preload, *others ? ":" : "", others);

        set_variable(setup, "LD_PRELOAD", list);
        set_variable(setup, SESSION_VARIABLE, launch->invitation);
    }
    if (launch->python_objects)
        set_variable(setup, PYTHON_OBJECTS_VARIABLE, "1");
    if (launch->user && choose_user(setup, launch->user, err)) {
        child_setup_destroy(setup);
        return NULL;
    }
    vec_push(&setup->environment, NULL);
    return setup;
}

void child_setup_destroy(struct child_setup *setup)
{
    if (!setup)
        return;
    vec_each (entry, &setup->environment)
        free(*entry);
    vec_deinit(&setup->environment);
    vec_deinit(&setup->groups);
    free(setup);
}

/* The tool's handlers must not run here. What it inherited as ignored stays so. */
static void reset_signals(void)
{
    sigset_t none;

    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;

        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            signal(number, SIG_DFL);
    }
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Only root loses its capabilities with its uid. Anyone else would pass on the ambient ones. */
static int become_user(const struct child_setup *setup)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    if (setgroups(setup->groups.count, setup->groups.items) || setgid(setup->gid) ||
        setuid(setup->uid))
        return -1;
    return setup->uid ? syscall(SYS_capset, &header, none) : 0;
}

static int prepare(const struct child_setup *setup)
{
    if (setup->own_session && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
        return -1;
    if (setup->changes_user && become_user(setup))
        return -1;
    if (first_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &first_limit);
    reset_signals();
    return 0;
}

void child_run(const struct child_setup *setup, int go_fd, int report_fd)
{
    char go;

    if (setup->own_session)
        setsid();
    if (read(go_fd, &go, 1) != 1)
        _exit(127);
    if (prepare(setup) == 0)
        execvpe(setup->argv[0], setup->argv, setup->environment.items);

    int error = errno;

    _exit(write(report_fd, &error, sizeof(error)) < 0 ? 126 : 127);
}
