#include "profile/file/records.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/thread.h"

enum {
    WIRE_NUMBER = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,

    MAX_NUMBER_BYTES = 10,
    BUFFER_BYTES = 128 << 10,
    PART_BYTES = 1 << 20,
    GZIP_WINDOW = 15 + 16,
    /* For speed. At this level not even zeros pack as tightly as MAX_RATIO. */
    GZIP_LEVEL = 2,
    /* Tells a file that was made to exhaust us long before the other limits do. */
    MAX_RATIO = 500,
    RATIO_FROM_BYTES = 128 << 20,
};

int record_reader_init(struct record_reader *reader, int fd, struct error *err)
{
    *reader = (struct record_reader){
        .file = gzdopen(fd, "rb"), .max_bytes = MAX_UNPACKED_BYTES, .max_count = MAX_RECORDS};
    if (!reader->file) {
        close(fd);
        return fail(err, "out of memory");
    }
    gzbuffer(reader->file, BUFFER_BYTES);
    reader->buffer = xreallocarray(NULL, MAX_RECORD_BYTES, 1);
    return 0;
}

void record_reader_deinit(struct record_reader *reader)
{
    if (reader->file)
        gzclose(reader->file);
    free(reader->buffer);
}

bool record_take_number(struct record *record, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < record->size && i < MAX_NUMBER_BYTES; i++) {
        *number |= (uint64_t)(record->bytes[i] & 0x7f) << (7 * i);
        if (record->bytes[i] < 0x80) {
            record->bytes += i + 1;
            record->size -= i + 1;
            return true;
        }
    }
    return false;
}

static bool read_number(gzFile file, uint64_t *number)
{
    uint8_t bytes[MAX_NUMBER_BYTES];
    size_t size = 0;

    for (int byte = 0x80; byte >= 0x80 && size < sizeof(bytes) && (byte = gzgetc(file)) >= 0;)
        bytes[size++] = byte;
    return record_take_number(&(struct record){.bytes = bytes, .size = size}, number);
}

static int stream_error(gzFile file, struct error *err)
{
    int code;

    gzerror(file, &code);
    if (code == Z_ERRNO)
        return fail(err, "%m");
    if (code == Z_BUF_ERROR)
        return fail(err, "the file is cut short; copy it again");
    return code == Z_OK ? 0 : fail_damaged(err, "it does not unpack");
}

static int fail_malformed(gzFile file, struct error *err)
{
    return stream_error(file, err) < 0 ? -1 : fail_foreign(err);
}

static int read_bytes(struct record_reader *reader, struct record *record, uint64_t size,
                      struct error *err)
{
    if (size > MAX_RECORD_BYTES)
        return fail(err,
                    "it is not a pprof profile, or one of its fields unpacks past the limit "
                    "of %llu MiB",
                    MAX_RECORD_BYTES >> 20);
    if (gzread(reader->file, reader->buffer, size) != (int)size)
        return fail_malformed(reader->file, err);
    record->bytes = reader->buffer;
    record->size = size;
    return 1;
}

static int check_limits(const struct record_reader *reader, uint64_t unpacked, struct error *err)
{
    if (unpacked > reader->max_bytes || reader->count > reader->max_count)
        return fail(err, "it unpacks past the limit of %" PRIu64 " MiB or %" PRIu64 " fields",
                    reader->max_bytes >> 20, reader->max_count);
    if (unpacked > RATIO_FROM_BYTES && unpacked / MAX_RATIO > (uint64_t)gzoffset(reader->file))
        return fail(err, "it unpacks past the limit of %d times its size", MAX_RATIO);
    return 0;
}

int record_read(struct record_reader *reader, struct record *record, struct error *err)
{
    gzFile file = reader->file;
    uint64_t start = gztell(file), key;

    if (check_limits(reader, start, err) < 0)
        return -1;
    if (!read_number(file, &key))
        return (uint64_t)gztell(file) == start ? stream_error(file, err)
                                               : fail_malformed(file, err);
    reader->count++;
    *record = (struct record){.field = key >> 3};
    switch (record->field ? (int)(key & 7) : -1) {
    case WIRE_NUMBER:
        return read_number(file, &record->number) ? 1 : fail_malformed(file, err);
    case WIRE_BYTES:
        return read_number(file, &key) ? read_bytes(reader, record, key, err)
                                       : fail_malformed(file, err);
    case WIRE_FIXED64:
        return read_bytes(reader, record, 8, err);
    case WIRE_FIXED32:
        return read_bytes(reader, record, 4, err);
    default:
        return fail_malformed(file, err);
    }
}

void *record_unpack(const struct record *record, const ProtobufCMessageDescriptor *type)
{
    return record->bytes ? protobuf_c_message_unpack(type, NULL, record->size, record->bytes)
                         : NULL;
}

void message_free_pointer(void *message)
{
    protobuf_c_message_free_unpacked(*(ProtobufCMessage **)message, NULL);
}

int record_writer_init(struct record_writer *writer, FILE *out, struct error *err)
{
    *writer = (struct record_writer){.out = out};
    if (deflateInit2(&writer->zip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return fail(err, "out of memory");
    return 0;
}

static void await_compressor(struct record_writer *writer)
{
    if (TAKE_LEAVING(writer->is_compressing, false))
        pthread_join(writer->compressor, NULL);
}

void record_writer_deinit(struct record_writer *writer)
{
    await_compressor(writer);
    deflateEnd(&writer->zip);
    vec_deinit(&writer->pending);
    vec_deinit(&writer->handed_over);
}

static void compress_part(struct record_writer *writer, int flush)
{
    uint8_t packed[BUFFER_BYTES / 4];
    z_stream *zip = &writer->zip;

    zip->next_in = writer->handed_over.items;
    zip->avail_in = writer->handed_over.count;
    do {
        zip->next_out = packed;
        zip->avail_out = sizeof(packed);
        deflate(zip, flush);

        size_t size = sizeof(packed) - zip->avail_out;

        if (fwrite(packed, 1, size, writer->out) < size)
            writer->write_errno = errno;
    } while (zip->avail_out == 0);
    writer->handed_over.count = 0;
}

static void *run_compressor(void *writer)
{
    compress_part(writer, Z_NO_FLUSH);
    return NULL;
}

static void hand_over(struct record_writer *writer)
{
    await_compressor(writer);

    __auto_type emptied = writer->handed_over;

    writer->bytes += writer->pending.count;
    writer->handed_over = writer->pending;
    writer->pending = emptied;
}

static void put_number(struct record_writer *writer, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        vec_push(&writer->pending, number | 0x80);
    vec_push(&writer->pending, number);
}

static void put_key(struct record_writer *writer, enum field field, int wire_type)
{
    if (writer->pending.count >= PART_BYTES) {
        hand_over(writer);
        writer->is_compressing = thread_start(&writer->compressor, run_compressor, writer) == 0;
        if (!writer->is_compressing)
            run_compressor(writer);
    }
    writer->count++;
    put_number(writer, field << 3 | wire_type);
}

/* Gives the place for the record's bytes. */
static uint8_t *put_record(struct record_writer *writer, enum field field, size_t size)
{
    writer->too_large |= size > MAX_RECORD_BYTES;
    put_key(writer, field, WIRE_BYTES);
    put_number(writer, size);
    return vec_grow(&writer->pending, size);
}

void record_write_number(struct record_writer *writer, enum field field, uint64_t number)
{
    put_key(writer, field, WIRE_NUMBER);
    put_number(writer, number);
}

void record_write_text(struct record_writer *writer, enum field field, const char *text)
{
    size_t size = strlen(text);

    memcpy(put_record(writer, field, size), text, size);
}

void record_write_message(struct record_writer *writer, enum field field,
                          const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);

    protobuf_c_message_pack(message, put_record(writer, field, size));
}

bool record_writer_is_full(const struct record_writer *writer)
{
    return writer->too_large || writer->bytes > MAX_UNPACKED_BYTES || writer->count > MAX_RECORDS;
}

int record_writer_finish(struct record_writer *writer, struct error *err)
{
    hand_over(writer);
    compress_part(writer, Z_FINISH);
    errno = writer->write_errno ?: errno;
    if (record_writer_is_full(writer))
        return fail(
            err,
            "the profile is past a file's limit of %llu MiB, %llu fields or %llu MiB in one; "
            "export it, or record with a lower --max-depth or --max-stacks",
            MAX_UNPACKED_BYTES >> 20, MAX_RECORDS, MAX_RECORD_BYTES >> 20);
    return 0;
}
