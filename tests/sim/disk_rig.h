/* What the tests of the simulated disk share. */
#ifndef TWILL_TESTS_SIM_DISK_RIG_H
#define TWILL_TESTS_SIM_DISK_RIG_H

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "support/fibers.h"

#define SEEDS(n) TWILL_EXPLORE_OPTIONS(.seeds = (n), .forbid_leaks = 1)

#define SECTOR 512L
#define PAGE 4096L

static inline twill_io *must_open(const char *path, int flags)
{
    twill_io *io = NULL;
    CHECK_OK(twill_open(&io, path, flags, 0644, TWILL_FOREVER));
    return io;
}

/* Its name is durable. */
static inline twill_io *must_create(const char *path, int flags)
{
    twill_io *const io = must_open(path, O_RDWR | O_CREAT | flags);
    CHECK_OK(twill_sync_directory(".", TWILL_FOREVER));
    return io;
}

static inline ssize_t write_bytes(twill_io *io, int byte, size_t n, off_t at)
{
    char bytes[4 * PAGE];
    return twill_pwrite(io, memset(bytes, byte, n), n, at, TWILL_FOREVER);
}

/* Or -1 beyond the end. */
static inline int byte_at(twill_io *io, off_t at)
{
    unsigned char byte;
    const ssize_t count = twill_pread(io, &byte, 1, at, TWILL_FOREVER);
    CHECK_GE(count, 0);
    return count == 1 ? byte : -1;
}

/* Or an error. */
static inline off_t size_of(const char *path)
{
    struct stat status;
    const int error = twill_stat(path, &status, TWILL_FOREVER);
    return error ? error : status.st_size;
}

static inline uint32_t draw(uint32_t limit)
{
    return (uint32_t)(twill_random() % limit);
}

/* One host's life: `before`, a crash, `after`. Both get `arg`. */
struct story {
    void (*before)(void *arg);
    void (*after)(void *arg);
    void *arg;
    int crash;
    int64_t longest; /* if not 0, it crashes at any time within this, and else after `before` */
    bool has_crashed;
};

static inline int live_story(void *arg)
{
    const struct story *const story = arg;
    (story->has_crashed ? story->after : story->before)(story->arg);
    return 0;
}

static inline int tell_story(void *model)
{
    struct story story = *(const struct story *)model;
    twill_host *host;
    CHECK_OK(twill_host_start(&host, "db", live_story, &story, NULL));
    CHECK_OK(story.longest ? twill_sleep(1 + draw((uint32_t)story.longest))
                           : twill_host_wait(host, NULL, TWILL_FOREVER));
    CHECK_OK(twill_host_crash(host, story.crash));
    story.has_crashed = true;
    CHECK_OK(twill_host_restart(host));
    return twill_host_wait(host, NULL, TWILL_FOREVER);
}

static inline void explore_story(struct story story, size_t seeds)
{
    CHECK_OK(twill_explore(tell_story, &story, SEEDS(seeds)));
}

#endif
