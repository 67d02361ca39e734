/* twill's I/O does not interrupt the program's own system calls. */
#include <sys/epoll.h>

#include "fixtures.h"

enum { BLOCK = 4096 };

/* epoll_wait is never restarted, so it shows any interruption. */
static void sleep_in_the_kernel(int ms)
{
    const int set = epoll_create1(EPOLL_CLOEXEC);
    CHECK_OK(epoll_wait(set, &(struct epoll_event){0}, 1, ms));
    CHECK_OK(close(set));
}

static int use_and_close(void *file)
{
    void *const block = memset(aligned_alloc(BLOCK, BLOCK), 0, BLOCK);
    while (twill_pwrite(file, block, BLOCK, 0, TWILL_FOREVER) == BLOCK &&
           twill_fsync(file, TWILL_FOREVER) == 0 &&
           twill_pread(file, block, BLOCK, 0, TWILL_FOREVER) == BLOCK) {
    }
    CHECK(twill_cancelled());
    free(block);
    return twill_close(file);
}

static void file_calls_in_flight_interrupt_nothing(void)
{
    static const int flags[] = {0, O_DIRECT, O_DIRECT};
    twill_fiber *users[COUNT_OF(flags)];
    for (size_t i = 0; i < COUNT_OF(users); i++) {
        twill_io *const file = pattern_file(BLOCK);
        /* A file system without O_DIRECT refuses, and is tested as it is. */
        (void)fcntl(twill_io_fd(file), F_SETFL, flags[i]);
        users[i] = must_spawn(use_and_close, file);
    }
    for (int i = 0; i < 100; i++) {
        CHECK_OK(twill_sleep(50 * TWILL_US));
        sleep_in_the_kernel(1);
    }
    for (size_t i = 0; i < COUNT_OF(users); i++) {
        twill_cancel(users[i]);
        CHECK_OK(must_join(users[i]));
    }
}

static void use_sockets_and_a_file(void)
{
    const struct pair pair = unix_pair();
    twill_fiber *const reader = spawn_until_waiting(read_a_byte, pair.near);
    say(pair.far, "x");
    CHECK_EQ(must_join(reader), 1);
    close_pair(pair);
    CHECK_OK(twill_close(pattern_file(BLOCK)));
}

static void a_runtime_that_has_ended_interrupts_nothing(void)
{
    run_in_runtime(use_sockets_and_a_file, TWILL_OPTIONS(.workers = 1));
    sleep_in_the_kernel(200);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(file_calls_in_flight_interrupt_nothing, 1),
        TEST(a_runtime_that_has_ended_interrupts_nothing),
    };
    return RUN_TESTS(tests);
}
