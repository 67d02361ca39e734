/*
 * Running out of fibers, memory, threads, descriptors and mappings. Each test runs in a child,
 * since it lowers a limit, and twill learns about the kernel once for each process.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "support/bodies.h"

#define MIB (INT64_C(1) << 20)
#define NEEDS_OWN_ADDRESS_SPACE() SKIP_IF(test_is_slowed(), "the tool needs the address space")

static void set_limit(int resource, int64_t value)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(resource, &limit));
    limit.rlim_cur = value < 0 ? limit.rlim_max : (rlim_t)value;
    CHECK_OK(setrlimit(resource, &limit));
}

static const char *run_in_child(void (*body)(void))
{
    static struct test_child child;
    test_fork(&child, body);
    CHECK_EXIT(&child, 0);
    return child.err;
}

struct crowd {
    twill_waitgroup gate;
    atomic_int ran;
    int accepted;
    int refusal;
};

static int count_after_gate(void *arg)
{
    struct crowd *crowd = arg;
    CHECK_OK(wait_for_group(&crowd->gate));
    return count_one(&crowd->ran);
}

/* Parks fibers until a spawn fails. All that were accepted must run, and spawn must recover. */
static int fill_up(void *arg)
{
    struct crowd *crowd = arg;
    twill_waitgroup_add(&crowd->gate, 1);
    while ((crowd->refusal = twill_spawn(NULL, count_after_gate, crowd)) == 0) {
        CHECK_LE(++crowd->accepted, 1000000);
        if (crowd->accepted % 16 == 0)
            CHECK_OK(twill_yield());
    }
    twill_waitgroup_done(&crowd->gate);
    YIELD_UNTIL(crowd->ran == crowd->accepted);
    YIELD_UNTIL(twill_spawn(NULL, do_nothing, NULL) == 0);
    return crowd->refusal;
}

static void exceed_max_fibers(void)
{
    for (unsigned workers = 1; workers <= 3; workers += 2) {
        struct crowd crowd = {0};
        CHECK_EQ(twill_run(fill_up, &crowd, TWILL_OPTIONS(.workers = workers, .max_fibers = 200)),
                 -EAGAIN);
        CHECK(crowd.accepted >= 100 && crowd.accepted <= 2000);
    }
}

static void spawn_gives_eagain_near_max_fibers(void)
{
    CHECK_TEXT(run_in_child(exceed_max_fibers), "");
}

static int limit_memory_and_fill_up(void *crowd)
{
    set_limit(RLIMIT_AS, test_mapped_bytes() + 300 * MIB);
    return fill_up(crowd);
}

static void run_out_of_stacks(void)
{
    struct crowd crowd = {0};
    CHECK_EQ(twill_run(limit_memory_and_fill_up, &crowd, TWILL_OPTIONS(.workers = 2)), -ENOMEM);
    CHECK_GE(crowd.accepted, 100);
}

static void without_stacks_spawn_gives_enomem_and_accepted_fibers_wait_their_turn(void)
{
    NEEDS_OWN_ADDRESS_SPACE();
    CHECK_CONTAINS(run_in_child(run_out_of_stacks), "stack");
}

/* From here on madvise refuses guard regions, as it does before Linux 6.13. */
static void imitate_an_older_kernel(void)
{
    enum { GUARD_INSTALL = 102 };
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, GUARD_INSTALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK_OK(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code}));
    CHECK(!test_has_guard_regions());
}

static long max_map_count(void)
{
    char text[32] = "";
    FILE *file = fopen("/proc/sys/vm/max_map_count", "re");
    CHECK(file != NULL && fgets(text, sizeof text, file) != NULL);
    CHECK_OK(fclose(file));
    return strtol(text, NULL, 10);
}

static void run_out_of_mappings(void)
{
    const long mappings = max_map_count();
    struct crowd crowd = {0};
    imitate_an_older_kernel();
    CHECK_EQ(twill_run(fill_up, &crowd, TWILL_OPTIONS(.workers = 2)), -ENOMEM);
    CHECK_GE(crowd.accepted, mappings / 3);
}

static void without_guard_regions_the_message_names_the_sysctl(void)
{
    NEEDS_OWN_ADDRESS_SPACE();
    SKIP_IF(max_map_count() > 300000, "vm.max_map_count is too high to reach");
    CHECK_CONTAINS(run_in_child(run_out_of_mappings), "vm.max_map_count");
}

static void make_an_enormous_channel(void)
{
    twill_chan *chan = NULL;
    set_limit(RLIMIT_AS, test_mapped_bytes() + 64 * MIB);
    CHECK_EQ(twill_chan_new(&chan, 1024, 1024 * 1024), -ENOMEM);
    CHECK(chan == NULL);
}

static void a_channel_too_large_for_memory_gives_enomem(void)
{
    NEEDS_OWN_ADDRESS_SPACE();
    CHECK_TEXT(run_in_child(make_an_enormous_channel), "");
}

/* Raises a limit step by step, so that starting fails at each point in turn, until it works. */
static void start_under_rising_limit(int resource, int64_t (*used)(void), int64_t step)
{
    const int64_t descriptors = test_open_descriptors();
    const int64_t threads = test_threads();
    twill_runtime *rt = NULL;
    for (int64_t room = 0; rt == NULL; room += step) {
        set_limit(resource, used() + room);
        const int result = twill_runtime_new(&rt, TWILL_OPTIONS(.workers = 4));
        set_limit(resource, -1);
        if (result == 0)
            CHECK_OK(twill_call(rt, do_nothing, NULL) + twill_runtime_free(rt));
        else if (resource == RLIMIT_NOFILE)
            CHECK_EQ(result, -EMFILE);
        else
            CHECK(result == -ENOMEM || result == -EAGAIN);
        CHECK_EQ(test_open_descriptors(), descriptors);
        SPIN_UNTIL(test_threads() == threads);
    }
}

static void start_with_little_of_each(void)
{
    start_under_rising_limit(RLIMIT_AS, test_mapped_bytes, MIB / 4);
    start_under_rising_limit(RLIMIT_NOFILE, test_open_descriptors, 1);
}

static void a_runtime_that_cannot_start_leaves_nothing_half_made(void)
{
    NEEDS_OWN_ADDRESS_SPACE();
    (void)run_in_child(start_with_little_of_each);
}

static void grow_without_memory(void)
{
    twill_runtime *rt = must_start_runtime(2);
    CHECK_OK(twill_call(rt, do_nothing, NULL));
    set_limit(RLIMIT_AS, test_mapped_bytes() + 20 * MIB);
    const int result = twill_runtime_resize(rt, 900);
    set_limit(RLIMIT_AS, -1);
    CHECK(result == -ENOMEM || result == -EAGAIN);
    CHECK_EQ(twill_runtime_workers(rt), 2);
    CHECK_OK(twill_call(rt, do_nothing, NULL));
    CHECK_OK(twill_runtime_resize(rt, 4));
    CHECK_OK(twill_runtime_free(rt));
}

static void a_resize_that_fails_leaves_the_number_unchanged(void)
{
    NEEDS_OWN_ADDRESS_SPACE();
    (void)run_in_child(grow_without_memory);
}

int main(void)
{
    const struct test tests[] = {
        TEST(spawn_gives_eagain_near_max_fibers),
        TEST(without_stacks_spawn_gives_enomem_and_accepted_fibers_wait_their_turn),
        TEST(without_guard_regions_the_message_names_the_sysctl),
        TEST(a_channel_too_large_for_memory_gives_enomem),
        TEST(a_runtime_that_cannot_start_leaves_nothing_half_made),
        TEST(a_resize_that_fails_leaves_the_number_unchanged),
    };
    return RUN_TESTS(tests);
}
