/* Older kernels and tight limits, each pretended in a process of its own. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sweep.h"

static struct test_child child;

static void must_pass(void (*body)(void))
{
    test_fork(&child, body);
    CHECK_EXIT(&child, 0);
}

static void check_one_line_with(const char *part)
{
    CHECK_CONTAINS(child.err, part);
    CHECK_TEXT(strchr(child.err, '\n'), "\n");
}

static int recurse(void *depth)
{
    volatile char frame[512] = {0};
    if ((uintptr_t)depth == UINTPTR_MAX)
        return 0;
    return recurse((char *)depth + 1) + frame[0];
}

/* The first stack is where the kind of guard is found out, so it is a later one that overflows. */
static void overflow_second_stack(void)
{
    twill_fiber *fiber;
    CHECK_OK(twill_spawn_with(&fiber, recurse, &child, TWILL_FIBER_OPTIONS(.name = "deep")));
    must_join(fiber);
}

static void overflow_first_stack(void)
{
    recurse(&child);
}

static void overflow_with_advice_refused(void)
{
    pretence.guard_advice = ADVICE_REFUSED;
    run_in_runtime(overflow_second_stack, TWILL_OPTIONS(.workers = 1));
}

static void overflow_with_advice_ignored(void)
{
    pretence.guard_advice = ADVICE_IGNORED;
    run_in_runtime(overflow_second_stack, TWILL_OPTIONS(.workers = 1));
}

static void overflow_with_advice_ignored_and_no_probe(void)
{
    pretence.guard_advice = ADVICE_IGNORED;
    inject_arm((struct fault){FAULT_ERROR, "pipe2", 1, UINT_MAX, 0});
    run_in_runtime(overflow_first_stack, TWILL_OPTIONS(.workers = 1));
}

static void an_overflow_is_caught_without_guard_advice(void)
{
    SKIP_IF(test_under_tsan(), "ThreadSanitizer has a stack of its own to overflow");
    CHECK_ABORTS(overflow_with_advice_refused, "\"deep\", whose stack is 256 KiB");
    CHECK_ABORTS(overflow_with_advice_ignored, "\"deep\", whose stack is 256 KiB");
    CHECK_ABORTS(overflow_with_advice_ignored_and_no_probe, "stack overflow in fiber");
}

struct crowd {
    twill_waitgroup gate;
    atomic_int begun;
};

static int wait_at_gate(void *arg)
{
    struct crowd *crowd = arg;
    count_one(&crowd->begun);
    return wait_for_group(&crowd->gate);
}

/* Returns how many were accepted. The last of them has no stack yet. */
static int spawn_until_refused(struct crowd *crowd)
{
    int accepted = 0;
    int error;
    twill_waitgroup_add(&crowd->gate, 1);
    for (; (error = twill_spawn(NULL, wait_at_gate, crowd)) == 0; accepted++) {
        CHECK_LE(accepted, 1000);
        CHECK_OK(twill_yield());
    }
    CHECK_EQ(error, -ENOMEM);
    CHECK_LE(crowd->begun, accepted - 1);
    return accepted;
}

static void check_recovery(struct crowd *crowd, int accepted)
{
    YIELD_UNTIL(crowd->begun == accepted);
    CHECK_OK(must_join(must_spawn(do_nothing, NULL)));
}

static long most_mappings(void)
{
    char text[32] = "";
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    CHECK(file != NULL && fgets(text, sizeof text, file) != NULL);
    CHECK_OK(fclose(file));
    return strtol(text, NULL, 10);
}

/* Splits one mapping of this process until the kernel refuses, and then frees `spare` pieces. */
static void use_up_mappings(size_t spare)
{
    const size_t page = (size_t)getpagesize();
    char *start = mmap(NULL, (size_t)(most_mappings() + 2) * page, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(start != MAP_FAILED);
    for (char *at = start + page; mprotect(at, page, PROT_READ) == 0;)
        at += 2 * page;
    CHECK_EQ(errno, ENOMEM);
    CHECK_OK(munmap(start, spare * page));
}

static void crowd_the_mappings(void)
{
    static struct crowd crowd;
    use_up_mappings(200);
    const int accepted = spawn_until_refused(&crowd);
    CHECK_GE(crowd.begun, 50);
    twill_waitgroup_done(&crowd.gate);
    check_recovery(&crowd, accepted);
}

static void run_out_of_mappings(void)
{
    pretence.guard_advice = ADVICE_REFUSED;
    run_in_runtime(crowd_the_mappings, TWILL_OPTIONS(.workers = 1));
}

static void the_limit_on_mappings_refuses_spawns_and_names_the_sysctl(void)
{
    SKIP_IF(test_is_slowed(), "the tool needs mappings of its own");
    SKIP_IF(most_mappings() > 1 << 21, "vm.max_map_count is too large to reach");
    must_pass(run_out_of_mappings);
    check_one_line_with("raise the sysctl vm.max_map_count");
}

/* No fiber ends meanwhile, so the waiting one can only begin on new memory. */
static void starve_and_relent(void)
{
    static struct crowd crowd;
    inject_arm((struct fault){FAULT_ERROR, "mmap", 1, UINT_MAX, 0});
    const int accepted = spawn_until_refused(&crowd);
    inject_disarm();
    check_recovery(&crowd, accepted);
    twill_waitgroup_done(&crowd.gate);
}

static void run_out_of_address_space(void)
{
    run_in_runtime(starve_and_relent, TWILL_OPTIONS(.workers = 1));
}

static void a_fiber_without_a_stack_begins_once_there_is_memory(void)
{
    must_pass(run_out_of_address_space);
    check_one_line_with("vm.max_map_count");
}

static int read_a_byte(void *io)
{
    return (int)twill_read(io, &(char){0}, 1, TWILL_FOREVER);
}

static void read_on_many_sockets(void)
{
    twill_io *ends[40][2];
    twill_fiber *readers[COUNT_OF(ends)];
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        int fds[2];
        CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
        CHECK_OK(twill_io_adopt(&ends[i][0], fds[0]) || twill_io_adopt(&ends[i][1], fds[1]));
        readers[i] = must_spawn(read_a_byte, ends[i][0]);
    }
    let_others_block();
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        CHECK_EQ(twill_write(ends[i][1], "x", 1, TWILL_FOREVER), 1);
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        CHECK_EQ(must_join(readers[i]), 1);
        CHECK_OK(twill_close(ends[i][0]) || twill_close(ends[i][1]));
    }
}

static void run_on_a_shrunken_ring(void)
{
    pretence.deepest_ring = 3;
    run_in_runtime(read_on_many_sockets,
                   TWILL_OPTIONS(.workers = 1, .backend = TWILL_BACKEND_URING));
    CHECK_EQ(pretence.last_ring_depth, 2);
}

static void run_with_no_room_for_a_ring(void)
{
    twill_runtime *runtime;
    inject_arm((struct fault){FAULT_ERROR, "io_uring_setup", 1, UINT_MAX, 0});
    CHECK_EQ(twill_runtime_new(&runtime, TWILL_OPTIONS(.backend = TWILL_BACKEND_URING)), -ENOMEM);
}

static void a_ring_shrinks_until_it_fits_and_still_serves_everyone(void)
{
    SKIP_IF(!sweep_can_make_rings(), "io_uring is not available");
    must_pass(run_on_a_shrunken_ring);
    must_pass(run_with_no_room_for_a_ring);
    check_one_line_with("RLIMIT_MEMLOCK");
}

int main(void)
{
    const struct test tests[] = {
        TEST(an_overflow_is_caught_without_guard_advice),
        TEST(the_limit_on_mappings_refuses_spawns_and_names_the_sysctl),
        TEST(a_fiber_without_a_stack_begins_once_there_is_memory),
        TEST(a_ring_shrinks_until_it_fits_and_still_serves_everyone),
    };
    return RUN_TESTS(tests);
}
