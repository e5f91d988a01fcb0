#include "heap_image.h"

#include <signal.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/units.h"
#include "heap/scan_state.h"

enum {
    TLS_SIZE = 4096,
    TIME_LIMIT_SECONDS = 5,
};

struct heap_image {
    struct address_space space;
    thread_list threads;
    VEC(uint64_t *) contents; /* of each run */
    VEC(uint64_t *) words;    /* those that are not 0 */
};

/* Of the scan under way. */
static const struct heap_image *current;

static int read_copy(const struct address_space *space, const struct page_run *run,
                     uint64_t address, void *buffer, size_t size)
{
    memcpy(buffer, (char *)current->contents.items[run - space->runs.items] + address - run->start,
           size);
    return 0;
}

static int copy_memory(struct heap_image *image, pid_t pid, struct error *err)
{
    struct address_space *space = &image->space;

    if (address_space_init(space, pid, err) ||
        address_space_find_pages(space, &(struct scan_limits){0}, err))
        return -1;
    vec_each (run, &space->runs) {
        uint64_t *words = xcalloc(run->end - run->start, 1);

        space->read(space, run, run->start, words, run->end - run->start);
        vec_push(&image->contents, words);
        for (size_t i = 0; i < (run->end - run->start) / sizeof(*words); i++)
            if (words[i])
                vec_push(&image->words, &words[i]);
    }
    return 0;
}

static bool never(const struct thread_state *thread __attribute__((unused)),
                  void *context __attribute__((unused)))
{
    return false;
}

/* The same addresses each time, so that an input that fails does so again. */
static pid_t start(const char *command, int channel)
{
    pid_t pid = fork();

    if (pid)
        return pid;
    personality(ADDR_NO_RANDOMIZE);
    dup2(channel, STDIN_FILENO);
    dup2(channel, STDOUT_FILENO);
    execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(1);
}

struct heap_image *heap_image_take(const char *command, struct error *err)
{
    struct heap_image *image = xcalloc(1, sizeof(*image));
    char said[sizeof("ready\ndone\n") - 1];
    int ends[2] = {-1, -1}, failed = fail(err, "'%s' did not run", command);

    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);

    struct pause_request request = {start(command, ends[1]), monotonic_ns() + 60 * NS_PER_SECOND,
                                    .is_ill_timed = never};

    close(ends[1]);
    if (send(ends[0], "", 1, MSG_NOSIGNAL) == 1 &&
        recv(ends[0], said, sizeof(said), MSG_WAITALL) == sizeof(said)) {
        struct pause *pause = pause_begin(&request, &image->threads, err);

        failed = !pause || copy_memory(image, request.pid, err);
        if (pause)
            pause_end(pause);
    }
    if (request.pid > 0 && kill(request.pid, SIGKILL) == 0)
        waitpid(request.pid, NULL, 0);
    close(ends[0]);
    if (failed)
        heap_image_destroy(TAKE(image));
    return image;
}

void heap_image_destroy(struct heap_image *image)
{
    address_space_deinit(&image->space);
    thread_list_deinit(&image->threads);
    vec_each (words, &image->contents)
        free(*words);
    vec_deinit(&image->contents);
    vec_deinit(&image->words);
    free(image);
}

static struct scan *scan_of(const struct heap_image *image)
{
    struct scan *scan = xcalloc(1, sizeof(*scan));
    struct dump *dump = &scan->dump;

    scan->profile = profile_create();
    vec_grow(&scan->profile->scans, 1);
    vec_grow(&scan->profile->processes, 1);
    vec_grow(&scan->thread_names, image->threads.count);
    scan->limits = (struct scan_limits){.memory = 1 << 30};
    dump->tls_size = TLS_SIZE;
    dump->space = (struct address_space){.page_size = image->space.page_size, .read = read_copy};
    vec_append(&dump->space.runs, image->space.runs.items, image->space.runs.count);
    vec_append(&dump->space.vmas, image->space.vmas.items, image->space.vmas.count);
    vec_each (vma, &dump->space.vmas)
        vma->path = xstrdup(vma->path);
    vec_append(&dump->threads, image->threads.items, image->threads.count);
    vec_each (thread, &dump->threads)
        memset(&thread->vector_words, 0, sizeof(thread->vector_words));
    return scan;
}

static uint64_t damaged(const struct heap_image *image, uint64_t word, struct damage damage)
{
    switch (damage.how % 5) {
    case 0:
        return word ^ 1ULL << damage.value % 64;
    case 1:
        return word + (int16_t)damage.value * sizeof(word);
    case 2:
        return *image->words.items[damage.value % image->words.count];
    case 3:
        return (uint16_t)damage.value;
    default:
        return damage.value;
    }
}

struct profile *heap_image_scan(struct heap_image *image, const struct damage *damage, size_t count,
                                struct error *err)
{
    AUTO_FREE uint64_t *before = xcalloc(count + 1, sizeof(*before));
    struct scan *scan = scan_of(current = image);
    struct profile *profile = NULL;

    for (size_t i = 0; i < count; i++) {
        uint64_t *word = image->words.items[damage[i].place % image->words.count];

        before[i] = *word;
        *word = damaged(image, *word, damage[i]);
    }
    scan->limits.deadline_ns = monotonic_ns() + TIME_LIMIT_SECONDS * NS_PER_SECOND;
    if (dump_read(&scan->dump, &scan->limits, err) == 0) {
        scan->limits.deadline_ns = 0;
        if (scan_analyse(scan, NULL, false, NULL, err) == 0)
            scan_profile_add(profile = scan_profile_create(), scan);
    }
    while (count--)
        *image->words.items[damage[count].place % image->words.count] = before[count];
    scan_destroy(scan);
    return profile;
}
