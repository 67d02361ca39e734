/*
 * A replaced malloc, which LD_PRELOAD names. Its own locks go through libtwill-libc, from before
 * that library's constructors have run.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/dialogue.h"

#define NEED_ALLOCATOR() SKIP_IF(!getenv("LD_PRELOAD"), "it needs an allocator in LD_PRELOAD")

enum { PAIRS = 8, SLOTS = 64, LARGEST_SHIFT = 17 };

struct block {
    size_t size;
    unsigned char bytes[];
};

static struct {
    pthread_mutex_t mutex;
    struct block *slots[SLOTS];
    size_t swaps;
} shelf = {.mutex = PTHREAD_MUTEX_INITIALIZER};

/* The larger sizes pass by the allocator's thread cache, and so take its locks. */
static struct block *make_block(size_t number)
{
    const size_t size = ((size_t)1 << number % (LARGEST_SHIFT + 1)) + number % 100;
    struct block *const block = malloc(sizeof *block + size);
    CHECK(block);
    block->size = size;
    block->bytes[0] = block->bytes[size - 1] = (unsigned char)size;
    return block;
}

static void free_block(struct block *block)
{
    if (!block)
        return;
    CHECK_EQ(block->bytes[0], (unsigned char)block->size);
    CHECK_EQ(block->bytes[block->size - 1], (unsigned char)block->size);
    free(block);
}

/* Allocates under a lock, which is sometimes held across a switch. */
static void swap_block(size_t number)
{
    CHECK_OK(pthread_mutex_lock(&shelf.mutex));
    struct block *const old = shelf.slots[number % SLOTS];
    const size_t swaps = shelf.swaps;
    if (number % 16 == 0)
        (void)twill_yield();
    shelf.slots[number % SLOTS] = make_block(number);
    shelf.swaps = swaps + 1;
    CHECK_OK(pthread_mutex_unlock(&shelf.mutex));
    free_block(old);
}

static size_t rounds(void)
{
    return test_scaled(1000);
}

static int bounce(void *socket)
{
    const int fd = *(const int *)socket;
    for (size_t round = 0; round < rounds(); round++) {
        struct block *const held = make_block(round + (size_t)fd);
        size_t heard = SIZE_MAX;
        CHECK_EQ(write(fd, &round, sizeof round), sizeof round);
        CHECK_EQ(read(fd, &heard, sizeof heard), sizeof heard);
        CHECK_EQ(heard, round);
        swap_block(round * 7 + (size_t)fd);
        free_block(held);
    }
    return close(fd);
}

static void the_allocator_is_not_the_c_librarys(void)
{
    NEED_ALLOCATOR();
    Dl_info found;
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "malloc"), &found));
    CHECK_CONTAINS(found.dli_fname, getenv("LD_PRELOAD"));
}

static void fibers_and_threads_allocate_among_locks_and_sockets(void)
{
    NEED_ALLOCATOR();
    shelf.swaps = 0;
    int ends[PAIRS][2];
    twill_fiber *fibers[PAIRS][2];
    for (size_t i = 0; i < PAIRS; i++) {
        CHECK_OK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends[i]));
        fibers[i][0] = must_spawn(bounce, &ends[i][0]);
        CHECK_OK(twill_spawn_with(&fibers[i][1], bounce, &ends[i][1],
                                  TWILL_FIBER_OPTIONS(.own_thread = i == 0)));
    }
    for (size_t i = 0; i < PAIRS; i++) {
        CHECK_OK(must_join(fibers[i][0]));
        CHECK_OK(must_join(fibers[i][1]));
    }
    CHECK_EQ(shelf.swaps, rounds() * PAIRS * 2);
    for (size_t i = 0; i < SLOTS; i++) {
        free_block(shelf.slots[i]);
        shelf.slots[i] = NULL;
    }
}

/* The allocator takes all of its locks before a fork, hundreds of them, and frees them after. */
static void a_fiber_can_fork_and_exec(void)
{
    NEED_ALLOCATOR();
    const pid_t child = fork();
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", "exit 7", NULL);
        _exit(127);
    }
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFEXITED(status));
    CHECK_EQ(WEXITSTATUS(status), 7);
    /* With a lock still on its record, the fiber could not move. */
    for (int worker = 0; worker < 2; worker++) {
        CHECK_OK(twill_pin(worker));
        twill_unpin();
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(the_allocator_is_not_the_c_librarys),
        TEST_WITHOUT_SPARES(fibers_and_threads_allocate_among_locks_and_sockets, 1),
        FIBER_TEST(fibers_and_threads_allocate_among_locks_and_sockets, 4),
        FIBER_TEST(a_fiber_can_fork_and_exec, 2),
    };
    return RUN_TESTS(tests);
}
