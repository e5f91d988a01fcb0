/* The inside of the preload source. Only the files of this folder see it. */
#pragma once

#include "preload/doorbell.h"
#include "preload/helper.h"
#include "preload/host.h"
#include "preload/merger.h"
#include "preload/outlook.h"
#include "preload/shared_rules.h"
#include "source/source.h"

enum {
    /* Of those that have ended, since their last destructors may allocate. */
    REMEMBERED_THREADS = 32,
};

struct recorded_thread {
    int32_t tid;
    char name[16];
    uint32_t slot; /* in the account; 0 until it allocates */
    bool has_ended;
    bool is_resizing, resizes_temporary;
    struct live_block resized; /* out of the account's table meanwhile */
};

/* One program in one process: an address space. */
struct member {
    pid_t pid;
    struct process_image *image;
    uint32_t space;                   /* in the open window */
    char *blind_spot;                 /* why some of its heap is not seen, or NULL */
    char *needs_bpf;                  /* the same, for what BPF could see in the library's place */
    bool is_relayed, heap_is_relayed; /* see bpf_relay.c */
    bool has_lost_for_bpf;
    bool has_lost_uncounted; /* in the open window */
    uint32_t relayed_space;
    bool is_ending;
    int wait_status; /* -1 if it ends by exec */

    /* Only if it has the library. */
    struct arrival arrival;
    struct channel_reader *reader;
    struct shared_rules rules;
    bool has_joined, has_scanned, said_goodbye;
    uint32_t gaps;
    uint32_t problems[PROBLEM_COUNT], forks; /* as last read from the channel */
    uint32_t forks_answered;
    uint64_t last_fork;

    struct map threads; /* tid: struct recorded_thread * */
    struct recorded_thread *last_thread;
    int32_t ended_threads[REMEMBERED_THREADS];
    uint32_t ended_count;
};

/* A program that some member has announced, and that should greet us. */
struct awaited_program {
    struct arrival arrival; /* its socket is -1 once the call has run the program */
    pid_t pid;              /* 0 for a child that is not born yet, or is not known to us */
    int32_t inner_pid;
    char *name;
    enum outlook outlook;
    bool is_relayed;
    uint64_t announced;
};

struct recorder {
    struct source source;
    struct source_context context;
    struct account *account; /* NULL between windows */
    struct helper *triggers; /* both NULL until the window needs them */
    struct relay *relay;
    bool relay_has_failed;

    /* The session. A launched command has one for life, and other targets for each window. */
    struct host *host;
    struct merger merger;
    pid_t command; /* 0 unless it was launched */
    VEC(struct doorbell_caller) doorbells;
    VEC(struct member *) members;
    struct map by_pid; /* the member that each process is now */
    VEC(struct awaited_program) awaited;
    struct map started; /* inner pid: when it greeted, while any program is awaited */
};

/* The account, while a window is open. Otherwise NULL. */
static inline struct account *recording_account(const struct recorder *recorder)
{
    struct account *account = recorder->account;

    return account && account->phase != PHASE_CLOSED ? account : NULL;
}

static inline void recorder_lose(const struct recorder *recorder, enum loss loss, uint64_t count)
{
    if (recording_account(recorder))
        recorder->account->losses[loss] += count;
}

/* membership.c: processes that come and go. */

struct member *member_find(const struct recorder *recorder, pid_t pid);

/* Makes the process's present image a member, in place of any earlier one. */
struct member *member_add(struct recorder *recorder, struct process *process,
                          enum space_origin origin);

/* One for a program that the process has left already. */
struct member *member_add_past(struct recorder *recorder, struct process *process);

/* Adds the sender of a greeting to the tracker, if it is new there. */
struct process *members_find_process(struct recorder *recorder, const struct arrival *arrival);

void member_join(struct recorder *recorder, struct arrival *arrival);

/* Takes the reason over, and counts the loss. */
void member_set_blind_spot(struct recorder *recorder, struct member *member, char *reason);

/* Counts a loss if one of its modules makes calls that no source can count. */
void member_report_uncounted(struct recorder *recorder, struct member *member);

/* The same, unless BPF takes that part on. The process must be waiting for us. */
void member_need_bpf(struct recorder *recorder, struct member *member, char *reason);

/* Its space ends once its rings have been read. */
void member_begin_to_end(struct recorder *recorder, struct member *member, int wait_status);
void member_end(struct recorder *recorder, struct member *member, uint64_t time);

void members_open_window(struct recorder *recorder);
void members_notice_exits(struct recorder *recorder);
bool members_await_a_child(struct recorder *recorder);

/* Counts what the libraries have reported, and drops the members that have ended. */
void members_tidy(struct recorder *recorder);
void members_drop_all(struct recorder *recorder);

/* announcements.c: exec, posix_spawn and system. */

void programs_announce(struct recorder *recorder, struct arrival *arrival);
void programs_note_start(struct recorder *recorder, const struct arrival *arrival);

/* With `is_due`, those that are in doubt count as lost. */
void programs_update(struct recorder *recorder, bool is_due);
void programs_drop_all(struct recorder *recorder);

/* bpf_relay.c: BPF, for what the library cannot see. The first two are false if it cannot help. */

bool relay_member(struct recorder *recorder, struct member *member);
bool relay_program(struct recorder *recorder, const struct awaited_program *program);
void relay_fetch(struct recorder *recorder);
uint64_t relay_next_time(const struct recorder *recorder);
void relay_apply_next(struct recorder *recorder);
/* Applies the rest of its calls, ahead of their time. */
void relay_finish_member(struct recorder *recorder, struct member *member);
void relay_close(struct recorder *recorder);

/* bpf_triggers.c: BPF, for --at. */

int triggers_add(struct recorder *recorder, enum phase phase, const char *function,
                 struct error *err);
/* The window has entered that phase by a command. */
void triggers_follow(struct recorder *recorder, enum phase phase);
uint64_t triggers_next_time(const struct recorder *recorder);
void triggers_apply_next(struct recorder *recorder);

/* questions.c: what a thread waits for. */

void answer_question(struct recorder *recorder, struct member *member,
                     const struct ring_event *event);

/* Reads its resident memory, which is about to go. */
void measure_member(struct recorder *recorder, const struct member *member);

/* recorded_calls.c: from events to the account. */

stack_namer calls_name_stack;
void calls_apply(struct recorder *recorder, const struct ring_event *events, size_t count);

/* Applies what BPF has reported up to that time. Gives the time of its next report. */
uint64_t calls_apply_bpf(struct recorder *recorder, uint64_t time);

/* All of them for a new window, and those of ended threads for a sweep. */
void calls_forget_slots(struct member *member, bool only_ended);
void calls_forget_threads(struct member *member);
