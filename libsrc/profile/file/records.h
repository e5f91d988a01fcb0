/* A gzipped protobuf message as a stream of records: its outermost fields, one at a time. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <zlib.h>

#include "base/error.h"
#include "base/vec.h"

#define MAX_UNPACKED_BYTES (2ULL << 30)
#define MAX_RECORD_BYTES (16ULL << 20)
#define MAX_RECORDS 30000000ULL

/* The fields of pprof's Profile, then ours. */
enum field {
    FIELD_SAMPLE_TYPE = 1,
    FIELD_SAMPLE = 2,
    FIELD_MAPPING = 3,
    FIELD_LOCATION = 4,
    FIELD_FUNCTION = 5,
    FIELD_STRING = 6,
    FIELD_DROP_FRAMES = 7,
    FIELD_TIME = 9,
    FIELD_DURATION = 10,
    FIELD_PERIOD_TYPE = 11,
    FIELD_PERIOD = 12,
    FIELD_COMMENT = 13,
    FIELD_DEFAULT_TYPE = 14,

    FIELD_HEADER = 1000,
    FIELD_TEXT = 1001,
    FIELD_ROWS = 1002,
};

struct record {
    uint64_t field;
    const uint8_t *bytes; /* good until the next read; NULL if the record is a number */
    size_t size;
    uint64_t number;
};

struct record_reader {
    gzFile file;
    uint64_t count;
    uint64_t max_bytes, max_count; /* the limits above, unless the caller lowers them */
    uint8_t *buffer;
};

/* Takes the descriptor, even if it fails. Data that is not gzipped is read as it is. */
int record_reader_init(struct record_reader *reader, int fd, struct error *err);
void record_reader_deinit(struct record_reader *reader);

/* 1, or 0 at the end, or -1. */
int record_read(struct record_reader *reader, struct record *record, struct error *err);

/* Takes a number from the front of a record's bytes. False if there is none. */
bool record_take_number(struct record *record, uint64_t *number);

/* NULL if the record is not such a message. */
void *record_unpack(const struct record *record, const ProtobufCMessageDescriptor *type);
void message_free_pointer(void *message);
#define AUTO_MESSAGE CLEANUP(message_free_pointer)

#define fail_foreign(err)                                                                          \
    fail(err, "it is not a pprof profile, or not a whole one; give a file that `save` or "         \
              "`record` wrote")
#define fail_damaged(err, what) fail(err, "the file is damaged (%s); get another copy", what)

typedef VEC(uint8_t) byte_list;

struct record_writer {
    FILE *out;
    byte_list pending;
    uint64_t count, bytes; /* the second of what is no longer pending */

    /* One part is compressed on a thread while the next is filled. These are that thread's. */
    z_stream zip;
    byte_list handed_over;
    int write_errno;
    pthread_t compressor;
    bool is_compressing;

    bool too_large;
};

int record_writer_init(struct record_writer *writer, FILE *out, struct error *err);
void record_writer_deinit(struct record_writer *writer);

void record_write_number(struct record_writer *writer, enum field field, uint64_t number);
void record_write_text(struct record_writer *writer, enum field field, const char *text);
void record_write_message(struct record_writer *writer, enum field field,
                          const ProtobufCMessage *message);

/* Whether what was written is past a limit already, so that more would be in vain. */
bool record_writer_is_full(const struct record_writer *writer);

/* Fails if a reader would refuse what was written. Write errors are left on the stream. */
int record_writer_finish(struct record_writer *writer, struct error *err);
