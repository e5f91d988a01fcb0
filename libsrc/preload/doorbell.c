#include "preload/doorbell.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/shm.h>

#include "preload/host.h"
#include "process/namespaces.h"
#include "process/procfs.h"

/* What the process's memory map shows of the library. */
struct traces {
    VEC(int) segments; /* System V ones of about a doorbell's size */
    uint64_t session;  /* the address of one that it has joined, or 0 */
    bool has_library;
    struct doorbell *doorbell;
};

static int read_traces(pid_t pid, struct traces *traces)
{
    int fd = proc_open(proc_live_thread(pid), "maps", O_RDONLY);
    AUTO_FCLOSE FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    AUTO_FREE char *line = NULL;
    size_t size;
    int id;

    while (file && getline(&line, &size, file) > 0) {
        const char *session = strstr(line, "/memfd:" CONTROL_NAME);

        if (session)
            traces->session = strtoull(session + strlen("/memfd:" CONTROL_NAME), NULL, 16);
        else if (strstr(line, " /SYSV00000000") && sscanf(line, "%*s %*s %*s %*s %d", &id) == 1)
            vec_push(&traces->segments, id);
        traces->has_library |= strstr(line, "/" LIBRARY_NAME) != NULL;
    }
    return file ? 0 : -1;
}

/* The program's own segments are not attached, nor even read. */
static int attach_doorbell(void *context)
{
    struct traces *traces = context;
    struct shmid_ds status;
    int error = 0;

    vec_each (id, &traces->segments) {
        bool is_known = shmctl(*id, IPC_STAT, &status) == 0;

        if (is_known && status.shm_segsz != sizeof(struct doorbell))
            continue;

        struct doorbell *doorbell = is_known ? shmat(*id, NULL, 0) : (void *)-1;

        if (doorbell == (void *)-1) {
            error = errno;
        } else if (doorbell->version == PROTOCOL_VERSION) {
            traces->doorbell = doorbell;
            return 0;
        } else {
            shmdt(doorbell);
        }
    }
    errno = error;
    return error ? -1 : 0;
}

int doorbell_find(struct doorbell_caller *caller, pid_t pid, struct error *err)
{
    CLEANUP(free_pointer) struct traces traces = {0};
    int64_t inner_pid = proc_status(pid, "NSpid");

    if (read_traces(pid, &traces) ||
        (traces.segments.count && in_namespace(pid, "ipc", attach_doorbell, &traces)))
        return fail(err, "cannot reach pid %d: %m; run memscope as that process's user, or as root",
                    pid);
    *caller = (struct doorbell_caller){traces.doorbell, pid,
                                       .inner_pid = inner_pid > 0 ? inner_pid : pid};
    if (!traces.doorbell && traces.has_library)
        return fail(err,
                    "the " LIBRARY_NAME
                    " in pid %d is turned off, as by a seccomp filter, or is of another version; "
                    "use --source bpf, or restart the process with this memscope's",
                    pid);
    if (!traces.doorbell)
        return fail(err, "pid %d was not started with " LIBRARY_NAME " in LD_PRELOAD", pid);
    if (traces.doorbell->is_bypassed) {
        doorbell_leave(caller);
        return fail(err,
                    "pid %d has a malloc that comes before the library's: it is linked into "
                    "the program, or is earlier in LD_PRELOAD",
                    pid);
    }
    if (traces.session && host_is_listening(traces.session, pid)) {
        doorbell_leave(caller);
        return fail(err, "another memscope is recording inside pid %d; end that one first", pid);
    }
    return 0;
}

void doorbell_leave(struct doorbell_caller *caller)
{
    if (caller->slot) {
        atomic_store(&caller->slot->answer, ANSWER_NOT_READY);
        atomic_store(&TAKE(caller->slot)->pid, 0);
    }
    if (caller->doorbell)
        shmdt(TAKE(caller->doorbell));
}

/* A memscope that was killed has left its slot taken. */
static int claim_slot(struct doorbell_caller *caller, struct error *err)
{
    struct doorbell_slot *slots = caller->doorbell->slots;

    for (struct doorbell_slot *slot = slots; slot < slots + DOORBELL_SLOTS; slot++) {
        if (atomic_load(&slot->pid) != caller->inner_pid)
            continue;
        if (host_is_listening(slot->invitation.address, caller->pid))
            return fail(err, "another memscope is recording inside pid %d; end that one first",
                        caller->pid);
        atomic_store(&slot->answer, ANSWER_NOT_READY);
        caller->slot = slot;
        return 0;
    }
    for (struct doorbell_slot *slot = slots; slot < slots + DOORBELL_SLOTS; slot++) {
        if (atomic_compare_exchange_strong(&slot->pid, &(int32_t){0}, caller->inner_pid)) {
            caller->slot = slot;
            return 0;
        }
    }
    return fail(err, "more than %d processes of pid %d's family are being recorded; choose fewer",
                DOORBELL_SLOTS, caller->pid);
}

int doorbell_ring(struct doorbell_caller *caller, const struct invitation *invitation,
                  struct error *err)
{
    if (claim_slot(caller, err))
        return -1;
    caller->slot->invitation = *invitation;
    atomic_store(&caller->slot->answer, ANSWER_AWAITED);
    atomic_fetch_add(&caller->doorbell->rings, DOORBELL_RING);
    return 0;
}

enum doorbell_answer doorbell_answer(const struct doorbell_caller *caller)
{
    return caller->slot ? atomic_load(&caller->slot->answer) : ANSWER_NOT_READY;
}
