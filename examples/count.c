/*
 * count PATH...: the lines and bytes in the regular files of some directory trees.
 *
 * One fiber walks the trees and sends each file's path down a channel; the others take paths from
 * it and count. The channel is bounded, so the walker never runs far ahead. Links inside a tree are
 * not followed. What cannot be read is reported, and the rest is still counted.
 */
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <twill.h>

enum { COUNTERS = 16, QUEUED_PATHS = 256, BUFFER_SIZE = 64 * 1024 };

/* Each fiber has one for itself, so none needs a lock. */
struct tally {
    twill_chan *paths; /* of char *, which the receiver frees */
    uint64_t files;
    uint64_t lines;
    uint64_t bytes;
    uint64_t failures;
};

struct job {
    char **roots;
    struct tally total;
};

static void report_failure(struct tally *tally, const char *path, const char *reason)
{
    tally->failures++;
    flockfile(stderr);
    fputs("count: ", stderr);
    for (const unsigned char *c = (const unsigned char *)path; *c != '\0'; c++)
        fprintf(stderr, *c < ' ' || *c == 0x7f ? "\\%03o" : "%c", *c); /* one line, whatever name */
    fprintf(stderr, ": %s\n", reason);
    funlockfile(stderr);
}

static uint64_t count_newlines(const char *text, size_t size)
{
    const char *const end = text + size;
    uint64_t count = 0;
    for (; (text = memchr(text, '\n', (size_t)(end - text))) != NULL; text++)
        count++;
    return count;
}

static int count_file(struct tally *tally, const char *path)
{
    twill_io *file = NULL;
    const int error = twill_open(&file, path, O_RDONLY, 0, TWILL_FOREVER);
    if (error < 0)
        return error;

    /* By offset, which fails and does not wait if a FIFO has taken the file's place meanwhile. */
    char buffer[BUFFER_SIZE];
    ssize_t size = 0;
    for (off_t at = 0; (size = twill_pread(file, buffer, sizeof buffer, at, TWILL_FOREVER)) > 0;
         at += size) {
        tally->lines += count_newlines(buffer, (size_t)size);
        tally->bytes += (uint64_t)size;
    }
    twill_close(file);
    return (int)size;
}

static int count_files(void *arg)
{
    struct tally *tally = arg;
    char *path = NULL;
    int result = 0;
    while ((result = twill_chan_recv(tally->paths, &path, TWILL_FOREVER)) == 0) {
        const int error = count_file(tally, path);
        if (error < 0)
            report_failure(tally, path, twill_strerror(error));
        else
            tally->files++;
        free(path);
    }
    return result == -EPIPE ? 0 : result;
}

static int visit(struct tally *tally, const FTSENT *entry)
{
    const int kind = entry->fts_info;
    if (kind == FTS_F) {
        char *path = strdup(entry->fts_path);
        const int result = path ? twill_chan_send(tally->paths, &path, TWILL_FOREVER) : -ENOMEM;
        if (result < 0)
            free(path); /* a send that fails has moved nothing */
        return result;
    }
    if (kind == FTS_DNR || kind == FTS_NS || kind == FTS_ERR)
        report_failure(tally, entry->fts_path, twill_strerror(entry->fts_errno));
    else if (entry->fts_level == FTS_ROOTLEVEL && kind != FTS_D && kind != FTS_DP)
        report_failure(tally, entry->fts_path, "not a regular file or a directory");
    return 0;
}

static int walk(struct tally *tally, char **roots)
{
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (tree == NULL)
        return -errno;
    int result = 0;
    while (result == 0) {
        const FTSENT *entry = fts_read(tree);
        if (entry == NULL) {
            result = -errno; /* 0 at the end */
            break;
        }
        result = visit(tally, entry);
    }
    fts_close(tree);
    return result;
}

static int count_trees(void *arg)
{
    struct job *job = arg;
    twill_scope *scope = NULL;
    int result = twill_scope_open(&scope, NULL);
    if (result < 0)
        return result;

    struct tally tallies[COUNTERS] = {0};
    for (int i = 0; i < COUNTERS && result == 0; i++) {
        tallies[i].paths = job->total.paths;
        result = twill_scope_spawn(scope, count_files, &tallies[i], TWILL_FOREVER);
    }
    if (result == 0)
        result = walk(&job->total, job->roots);
    twill_chan_close(job->total.paths); /* the counters empty it, and end */
    const int closed = twill_scope_close(scope);

    for (int i = 0; i < COUNTERS; i++) {
        job->total.files += tallies[i].files;
        job->total.lines += tallies[i].lines;
        job->total.bytes += tallies[i].bytes;
        job->total.failures += tallies[i].failures;
    }
    return result < 0 ? result : closed;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("usage: count PATH...\n", stderr);
        return 2;
    }
    struct job job = {.roots = argv + 1};
    int result = twill_chan_new(&job.total.paths, sizeof(char *), QUEUED_PATHS);
    if (result == 0)
        result = twill_run(count_trees, &job, NULL);
    twill_chan_free(job.total.paths);

    if (result == 0) {
        printf("%" PRIu64 " lines, %" PRIu64 " bytes, %" PRIu64 " files\n", job.total.lines,
               job.total.bytes, job.total.files);
        result = fflush(stdout) == 0 ? 0 : -errno;
    }
    if (result < 0)
        fprintf(stderr, "count: %s\n", twill_strerror(result));
    return result < 0 || job.total.failures > 0;
}
