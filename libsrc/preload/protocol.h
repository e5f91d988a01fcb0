/*
 * What memscope and the preloaded library agree on.
 *
 * An *invitation* tells the library where memscope listens. A launched command finds it in its
 * environment, and a running process on its *doorbell*. The library connects, sends a *greeting*,
 * and gets a *welcome* with two pieces of shared memory: the *control page*, which all processes of
 * a session share, and a *channel* of its own. The channel has *rings*, by which the library sends
 * *records*, and the unwind rules that it has asked for.
 *
 * A service may keep an old library for months, so any change here needs a new PROTOCOL_VERSION.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "allocators/library_name.h"
#include "arch/arch.h"
#include "python/interpreter.h"
#include "unwind/frames.h"
#include ARCH_IN_PROCESS_HEADER

#define PROTOCOL_VERSION 0x356f63736d656d00ULL /* "memsco5" */

#define OWN_LINE __attribute__((aligned(CACHE_LINE)))

/* Meeting. */

struct invitation {
    uint64_t address; /* of an abstract Unix socket: ADDRESS_PREFIX and 16 digits */
    /* Anyone can see the address, and take it once it is free. So each side proves itself. */
    uint64_t library_secret, memscope_secret;
};

#define ADDRESS_PREFIX "memscope-"

enum {
    INVITATION_DIGITS = 2 * sizeof(struct invitation),
    DOORBELL_SLOTS = 1021,
};

static inline void write_hex(char *text, uint64_t number)
{
    for (int i = 16; i--; number >>= 4)
        text[i] = "0123456789abcdef"[number & 15];
}

static inline void write_invitation(char *text, const struct invitation *invitation)
{
    write_hex(text, invitation->address);
    write_hex(text + 16, invitation->library_secret);
    write_hex(text + 32, invitation->memscope_secret);
    text[INVITATION_DIGITS] = '\0';
}

/* Fills in a zeroed sun_path, and gives the length that it takes there. */
static inline size_t write_address(char *path, uint64_t address)
{
    size_t length = 1;

    for (const char *prefix = ADDRESS_PREFIX; *prefix; prefix++)
        path[length++] = *prefix;
    write_hex(path + length, address);
    return length + 16;
}

enum doorbell_answer {
    ANSWER_NOT_READY, /* memscope is filling the slot */
    ANSWER_AWAITED,
    ANSWER_JOINED,
    ANSWER_FAILED,
};

struct doorbell_slot {
    _Atomic int32_t pid; /* as the process sees it; 0 if the slot is free */
    _Atomic uint32_t answer;
    struct invitation invitation;
};

/*
 * A System V segment of exactly this size. The library removes it as soon as it has attached it, so
 * it goes with the process. Until then /proc/PID/maps shows its id, by which the process's user and
 * root can still attach it. Forked children share their parent's.
 */
struct doorbell {
    uint64_t version;
    bool is_bypassed;       /* the loader finds another malloc first, so nobody may hear it ring */
    _Atomic uint64_t rings; /* a multiple of DOORBELL_RING, so that it equals no session's state */
    struct doorbell_slot slots[DOORBELL_SLOTS];
};

#define DOORBELL_RING (1ULL << 32)

enum greeting_kind {
    GREETING_START,  /* a program that is about to run */
    GREETING_FORKED, /* a copy of the process that has the channel `parent` */
    GREETING_ANSWER, /* to the doorbell */
    GREETING_EXEC,   /* it is about to call exec; the connection closes if that succeeds */
    GREETING_SPAWN,  /* it is about to call posix_spawn */
    GREETING_SHELL,  /* it is about to call system or popen */
    GREETING_KINDS,
};

/*
 * Those of the last three kinds bring an O_PATH descriptor of the program, if it could be opened,
 * and are answered with an enum verdict. The others are answered with a welcome.
 */
struct greeting {
    uint64_t version, secret;
    uint32_t kind;
    int32_t pid;           /* as the process sees it */
    uint32_t parent;       /* the id of the channel that it has or has inherited, or 0 */
    uint8_t is_cramped;    /* its address space is limited */
    uint8_t keeps_library; /* the new program's environment preloads the library and invites it */
};

/* One byte. */
enum verdict {
    VERDICT_GO,
    VERDICT_GO_WITHOUT_LIBRARY, /* the program's loader would complain of it */
};

/* Follows an exec that failed, as -1, or a posix_spawn, as the child's pid or -1. */
typedef int32_t spawn_result;

struct settings {
    uint32_t id;         /* of the channel */
    uint32_t ring_count; /* threads may own half; the others are borrowed for one call */
    uint32_t ring_words; /* a power of two */
    uint32_t max_rows, max_depth;
    uint64_t period; /* the mean bytes between samples, or 0 to record every call */
    /* How many naps a wait may last: while memscope shows no sign of life, and in all. */
    uint32_t silent_naps, most_naps;
    uint8_t counts_cycles; /* times are the cycle counter's, and not CLOCK_MONOTONIC's */
    uint8_t wants_children;
    uint8_t scans_at_exit;
    uint8_t holds; /* wait for one more byte. If the socket closes instead, exit. */
};

enum {
    NAP_MS = 20
};

/* It brings the descriptors of the control page and the channel. A refusal brings none. */
struct welcome {
    uint64_t secret;
    uint64_t time; /* memscope's CLOCK_MONOTONIC, in case the process has a time namespace */
    struct settings settings;
};

/* One byte, the library's last word on joining. A process that has died says neither. */
enum outcome {
    OUTCOME_FAILED,
    OUTCOME_JOINED,
};

/* The control page. */

enum wanted {
    WANT_NOTHING,
    WANT_FREES,
    WANT_ALL,
    WANT_TO_PART, /* the session is over */
};

/*
 * Every hook compares `state` with what its thread last saw. The low half is a robust futex, which
 * the kernel marks if memscope dies. The high half is an enum wanted, below a count of changes.
 */
struct control { /* NOLINT(clang-analyzer-optin.performance.Padding): the bell has its own line */
    _Atomic uint64_t state;
    /* The state in which a child has waited for a welcome in vain. */
    _Atomic uint64_t unanswered_in;
    _Atomic uint32_t bell OWN_LINE; /* a futex: the library sets it to 1 to have its rings read */
    _Atomic uint32_t heartbeat;     /* rises at each bell, however busy memscope is */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the futex is the state's first half");

static inline uint64_t state_make(uint32_t owner, enum wanted wanted, uint32_t changes)
{
    return (uint64_t)(changes << 2 | wanted) << 32 | owner;
}

static inline enum wanted state_wanted(uint64_t state)
{
    const uint32_t owner_bits = 0x3fffffff; /* FUTEX_TID_MASK, which death clears */

    return state & owner_bits ? state >> 32 & 3 : WANT_TO_PART;
}

/* Records. Each is a header, a time, the words named here, and then any frames. */

enum record_type {
    RECORD_THREAD = 1, /* tid, name (2). Later records of this ring are that thread's. */
    RECORD_THREAD_END, /* tid, name (2) */
    RECORD_ALLOC,      /* address, size */
    RECORD_FREE,       /* address */
    RECORD_RESIZE,     /* address: it may be given out again before the resize has ended */
    RECORD_RESIZE_END,
    RECORD_MAPPING,      /* address, size, old address, old size, the time of the call's entry */
    RECORD_PYTHON_STACK, /* enum python_end. Its time is 0. See FLAG_PYTHON. */
    RECORD_PYTHON_PART,  /* the code's id, union python_piece, its first line; `added` words follow
                          */
    RECORD_NUMBER_STACK, /* a number for the ring's last stack; see FLAG_NUMBERED */
    /* The thread waits until memscope has read one of these. */
    RECORD_NEED_RULES, /* address */
    RECORD_NEW_CODE,
    RECORD_EXITING,
    RECORD_TYPES
};

static const uint8_t record_words[RECORD_TYPES] = {
    [RECORD_THREAD] = 5,       [RECORD_THREAD_END] = 5,   [RECORD_ALLOC] = 4,
    [RECORD_FREE] = 3,         [RECORD_RESIZE] = 3,       [RECORD_RESIZE_END] = 2,
    [RECORD_MAPPING] = 7,      [RECORD_NEED_RULES] = 3,   [RECORD_NEW_CODE] = 2,
    [RECORD_EXITING] = 2,      [RECORD_PYTHON_STACK] = 3, [RECORD_PYTHON_PART] = 5,
    [RECORD_NUMBER_STACK] = 3,
};

enum record_flag {
    FLAG_STACK_WHOLE = 1, /* a record has a stack if it has one of these three */
    FLAG_STACK_TOO_DEEP = 2,
    FLAG_STACK_STUCK = 3,
    FLAG_STACK = 3,
    FLAG_TEMPORARY = 4, /* the thread has allocated nothing since a block at this address */
    FLAG_RESIZED = 8,   /* the thread's resize has ended, and has freed its old block */
    /*
     * The stack is the one with the number `kept`, and the ring's last stack stays as it was.
     * Numbers are given in order. Giving 0 withdraws all that have been given.
     */
    FLAG_NUMBERED = 16,
    /*
     * The stack has the frames of the ring's latest RECORD_PYTHON_STACK too. That is a change to
     * the one before, like a native stack. But its frames come outermost first, and take two of the
     * `added` words each. An anchor is its native frame's level from the root, or 0.
     */
    FLAG_PYTHON = 128,
};

/*
 * A stack is sent as a change to the ring's previous one: its `kept` outermost frames stay, and
 * `added` follow the record, innermost first.
 */
union record_header {
    struct {
        uint8_t type, flags;
        uint16_t cpu, kept, added;
    };
    uint64_t word;
};

enum {
    MAX_NUMBERED_STACKS = 1024,
    MAX_NUMBERED_FRAMES = 1 << 14, /* of all those, Python's included */
};

/* As an old size: that of the mapping which begins at the old address. */
#define ALL_OF_MAPPING UINT64_MAX

/* Kept frames can make a stack deeper than max_depth, up to this. */
static inline uint32_t stack_capacity(const struct settings *settings)
{
    return 2 * settings->max_depth + 1;
}

/* A part of a code object comes in pieces, since it may be larger than a ring. */
union python_piece {
    struct {
        uint32_t offset;
        uint8_t part, minor, is_last;
    };
    uint64_t word;
};

static inline uint32_t python_piece_words(const struct settings *settings)
{
    return settings->ring_words / 8 < 1024 ? settings->ring_words / 8 : 1024;
}

/* The channel. */

enum {
    MAX_RINGS = 1024,
    MAX_RANGES = 4096,
    MAX_COVERED = 64,
    MAX_MAPS_TEXT = 1 << 20,
};

/* How far ahead in a ring each side asks for the memory. */
enum {
    PREFETCHED_WORDS = 128
};

/* Positions count words, and wrap. One thread at a time writes, and memscope reads. */
struct ring {
    _Atomic uint32_t head OWN_LINE;
    _Atomic uint32_t tail OWN_LINE; /* a futex */
    _Atomic uint32_t is_awaited;
};

/* As in unwind/rules.h. */
struct shared_row {
    uint32_t address;
    uint64_t rule;
} __attribute__((packed));

/* The rules of some addresses. The first row is at or before `start`. */
struct rule_range {
    uint64_t start, end;
    uint64_t base; /* the address that rows count from */
    uint32_t first_row, row_count;
    uint16_t is_code;
    uint16_t has_gaps_left; /* where a row has RULE_NONE, memscope is to be asked again */
};

enum problem {
    PROBLEM_DROPPED,        /* a record, after a wait that was given up */
    PROBLEM_CHILD_UNWANTED, /* a child was born, and the settings left it out */
    PROBLEM_CHILD_CUT_OFF,  /* a child or a new program could not reach memscope */
    PROBLEM_PYTHON,         /* a walk of Python's frames has broken off */
    PROBLEM_SILENCED,       /* the library has left, since the program has forbidden what it does */
    PROBLEM_COUNT
};

struct channel {
    /* memscope's. */
    _Atomic uint64_t canary;        /* PROTOCOL_VERSION, unless the program has written over it */
    _Atomic uint32_t is_dismissed;  /* memscope has found it damaged, and reads it no more */
    _Atomic uint32_t rules_version; /* ranges are only added, until this changes */
    _Atomic uint32_t range_count;
    _Atomic uint32_t
        wants_maps; /* it may not read /proc/PID/maps, so questions are to bring that */
    _Atomic uint32_t runs_python; /* the next four are filled in */
    struct python_interpreter python;
    uint64_t python_finalizing; /* the address of _PyRuntime._finalizing */
    uint64_t python_code_start, python_code_size;

    _Atomic uint32_t holds_exit; /* a futex: the answer to RECORD_EXITING is to wait for a scan */

    /* The library's. */
    _Atomic uint32_t rings_used OWN_LINE;
    _Atomic uint32_t forks; /* each child is to greet memscope, or to count a problem */
    _Atomic uint32_t problems[PROBLEM_COUNT];
    /* An address in each file whose allocator the library has taken over, or 0. */
    _Atomic uint64_t covered[MAX_COVERED];

    _Atomic uint32_t maps_version; /* odd while the text is being written */
    _Atomic uint32_t maps_size;
    char maps[MAX_MAPS_TEXT];

    struct ring rings[MAX_RINGS];
    struct rule_range ranges[MAX_RANGES];
    uint64_t words[] OWN_LINE; /* of each ring, and then the rows */
};

static inline uint64_t *channel_words(struct channel *channel, const struct settings *settings,
                                      uint32_t ring)
{
    return channel->words + (size_t)ring * settings->ring_words;
}

static inline struct shared_row *channel_rows(struct channel *channel,
                                              const struct settings *settings)
{
    return (struct shared_row *)channel_words(channel, settings, settings->ring_count);
}

static inline size_t channel_size(const struct settings *settings)
{
    return sizeof(struct channel) +
           (size_t)settings->ring_count * settings->ring_words * sizeof(uint64_t) +
           (size_t)settings->max_rows * sizeof(struct shared_row);
}
