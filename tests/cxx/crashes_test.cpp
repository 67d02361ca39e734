/* <twill.hpp> in a simulation: a crash frees the wrappers' memory, and runs no destructor. */
#include <array>
#include <cstdlib>
#include <sys/resource.h>
#include <vector>

#include "support.hpp"

namespace
{

std::atomic<long> blocks;
bool has_crashed;
bool has_starved;

void nap()
{
    (void)twill_sleep(static_cast<std::int64_t>(twill_random() % 1000));
}

/* Not trivially copyable, and open to a crash while it is copied or destroyed. */
template <std::size_t Alignment> struct alignas(Alignment) slow {
    slow() = default;
    slow(const slow & /*other*/) noexcept
    {
        nap();
    }
    slow(slow && /*other*/) noexcept
    {
    }
    slow &operator=(const slow &) = default;
    ~slow()
    {
        CHECK(!has_crashed);
        nap();
    }
};

using value = slow<8>;

twill_host *start(void (*body)())
{
    twill_host *host = nullptr;
    const twill_fn repeat = [](void *arg) {
        try {
            while (twill_sleep(1) == 0)
                reinterpret_cast<void (*)()>(arg)();
        } catch (const twill::cancelled &) { // NOLINT(bugprone-empty-catch)
        }
        return 0;
    };
    CHECK_OK(twill_host_start(&host, "victim", repeat, reinterpret_cast<void *>(body), nullptr));
    return host;
}

void check_frees_all(void (*body)(), int expected = 0)
{
    const twill_fn run = [](void *arg) {
        reinterpret_cast<void (*)()>(arg)();
        return 0;
    };
    has_crashed = false;
    if (expected != 0) // the first report loads what names the frames
        CHECK_EQ(twill_simulate(run, reinterpret_cast<void *>(body), 0), expected);
    const long before = blocks;
    for (std::uint64_t seed = 0; seed < (expected == 0 ? 200 : 2); seed++) {
        has_crashed = false;
        CHECK_EQ(twill_simulate(run, reinterpret_cast<void *>(body), seed), expected);
        CHECK_EQ(blocks, before);
    }
    has_crashed = false;
}

template <void (*Body)()> void crash_during()
{
    twill_host *const host = start(Body);
    for (int i = 0; i < 6; i++)
        nap();
    CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
    has_crashed = true;
}

void spawn_each_kind()
{
    auto negative = twill::spawn([] { return -1; });
    auto small = twill::spawn([a = 1L, b = 2L, c = 3L] { return nap(), a + b + c; });
    auto owning = twill::spawn([kept = value()] { return value(kept); });
    auto large = twill::spawn([kept = std::array<char, 500>()] { return nap(), kept; });
    auto aligned = twill::spawn([kept = slow<128>()] { nap(); });
    CHECK_EQ(small.join(), 6);
    CHECK_EQ(negative.join(), -1);
    owning.join();
}

void fibers_are_freed()
{
    check_frees_all(crash_during<spawn_each_kind>);
}

void blocks_kept_from_a_real_run_are_not_lost()
{
    twill::run([] { twill::spawn([a = 1L, b = 2L] { return a + b; }).join(); },
               TWILL_OPTIONS(.workers = 1));
    fibers_are_freed();
}

void fill_a_scope()
{
    twill::scope scope;
    for (int i = 0; i < 3; i++)
        scope.spawn([kept = value()] { nap(); });
    scope.spawn(nap);
}

void children_are_freed()
{
    check_frees_all(crash_during<fill_a_scope>);
}

template <typename T, std::size_t Capacity> void pass_values()
{
    const twill::channel<T> values(Capacity);
    auto sender = twill::spawn([&values] {
        const T copied;
        while (values.send(copied) && values.send(T())) {
        }
    });
    CHECK(values.recv());
    nap();
    values.close();
}

void boxes_are_freed()
{
    check_frees_all(crash_during<pass_values<value, 0>>);
    check_frees_all(crash_during<pass_values<value, 3>>);
    check_frees_all(crash_during<pass_values<slow<128>, 3>>);
}

template <std::size_t Capacity> void receive_from_a_host()
{
    static const twill::channel<std::string> *shared;
    const twill::channel<std::string> texts(Capacity);
    shared = &texts;
    twill_host *const host = start([] { CHECK(shared->send("short")); });
    std::string *through_c = nullptr;
    CHECK_OK(twill_chan_recv(texts.native_handle(), &through_c, TWILL_FOREVER));
    delete through_c;
    CHECK_OK(twill_sleep(1000000));
    CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
    for (std::size_t i = 0; i < Capacity; i++)
        CHECK(texts.try_recv() == "short");
    CHECK(!texts.try_recv());
}

void values_sent_to_another_host_survive()
{
    check_frees_all(receive_from_a_host<0>);
    check_frees_all(receive_from_a_host<2>);
}

void another_host_can_join_a_crashed_fiber()
{
    check_frees_all([] {
        static twill::fiber<long> shared;
        twill_host *const host = start([] {
            shared = twill::spawn([kept = value()] { return wait_for_cancel(), 1L; });
            wait_for_cancel();
        });
        auto crasher = twill::spawn([host] {
            twill::sleep(2s);
            CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
            has_crashed = true;
        });
        twill::sleep(1s);
        CHECK_ERROR(EHOSTDOWN, shared.join());
    });
}

void a_scope_outlives_a_child_on_a_crashed_host()
{
    check_frees_all([] {
        static twill::scope *shared;
        twill::scope scope;
        shared = &scope;
        twill_host *const host = start([] {
            shared->spawn([kept = value()] { wait_for_cancel(); });
            wait_for_cancel();
        });
        twill::sleep(1s);
        CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
        has_crashed = true;
    });
}

void a_child_outlives_a_scope_on_a_crashed_host()
{
    check_frees_all([] {
        static twill::scope *shared;
        static bool is_intact;
        is_intact = false;
        twill_host *const host = start([] {
            twill::scope scope;
            shared = &scope;
            wait_for_cancel();
        });
        twill::sleep(1s);
        shared->spawn([kept = std::vector<int>{1, 2}] {
            (void)twill_sleep_until(TWILL_FOREVER);
            const twill::shield shield;
            twill::sleep(1s);
            is_intact = kept == std::vector<int>{1, 2};
        });
        CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
        twill::sleep(2s);
        CHECK(is_intact);
    });
}

void a_child_may_throw_after_its_opener_has_crashed()
{
    const twill_fn run = [](void * /*unused*/) {
        static twill::scope *shared;
        static std::array<char, sizeof(twill::scope)> after_the_crash;
        alignas(twill::scope) static std::array<char, sizeof(twill::scope)> place;
        twill_host *const host = start([] {
            shared = new (place.data()) twill::scope;
            wait_for_cancel();
        });
        twill::sleep(1s);
        shared->spawn([] {
            CHECK_THROWS(twill::cancelled, wait_for_cancel());
            const twill::shield shield;
            twill::sleep(1s);
            throw 0;
        });
        CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
        place = after_the_crash; // as another fiber would use the opener's stack
        twill::sleep(2s);
        CHECK(place == after_the_crash);
        return 0;
    };
    SKIP_IF(test_is_slowed(), "the exception leaks, as the manual says");
    CHECK_OK(twill_simulate(run, nullptr, 0));
}

void starve_a_child_of_a_stack()
{
    constexpr std::size_t big = std::size_t{1} << 30;
    const twill_fiber_options options = *TWILL_FIBER_OPTIONS(.stack_size = big);
    rlimit limit{};
    CHECK_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = static_cast<rlim_t>(test_mapped_bytes()) + big + big / 2;
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
    twill::scope scope;
    const auto holder = twill::spawn(wait_for_cancel, &options);
    twill::sleep(1ms);
    scope.spawn([kept = std::array<char, 500>()] { FAIL("it ran with %d", kept[0]); }, &options);
    scope.cancel();
    CHECK_OK(twill_scope_wait(scope.native_handle(), TWILL_FOREVER));
    has_starved = true;
    wait_for_cancel();
}

template <bool WaitsForDrop> void crash_a_starving_host()
{
    SKIP_IF(test_is_slowed(), "the tool needs the address space");
    static test_child child;
    test_fork(&child, [] {
        const twill_fn run = [](void * /*unused*/) {
            twill_host *const host = start(starve_a_child_of_a_stack);
            do
                twill::sleep(1s);
            while (WaitsForDrop && !has_starved);
            CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
            return twill_sleep(TWILL_SEC);
        };
        const long before = blocks;
        CHECK_OK(twill_simulate(run, nullptr, 1));
        CHECK_EQ(has_starved, WaitsForDrop);
        CHECK_EQ(blocks, before);
    });
    CHECK_EXIT(&child, 0);
}

void a_child_that_never_ran_is_freed_with_its_crashed_scope()
{
    crash_a_starving_host<true>();
}

void a_child_that_waits_for_a_stack_ends_with_its_host()
{
    crash_a_starving_host<false>();
}

void an_abandoned_run_frees_everything()
{
    const auto deadlock = [] {
        const twill::channel<value> values(1);
        auto negative = twill::spawn([] { return -1; });
        auto stuck = twill::spawn([kept = value()] { wait_for_cancel(); });
        twill::scope scope;
        scope.spawn([&values] { CHECK(values.send(value()) && values.send(value())); });
        twill::sleep(1s);
        has_crashed = true;
    };
    check_frees_all(deadlock, -EDEADLK);
}

} // namespace

// A sanitizer has its own heap, and its own check for leaks.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HAS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_SANITIZER
#endif
#endif

#ifndef HAS_SANITIZER
// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" {
void *__libc_malloc(std::size_t size);
void *__libc_calloc(std::size_t count, std::size_t size);
void *__libc_realloc(void *memory, std::size_t size);
void *__libc_memalign(std::size_t alignment, std::size_t size);
void __libc_free(void *memory);

static void *count_in(void *memory)
{
    blocks += memory ? 1 : 0;
    return memory;
}

void *malloc(std::size_t size) noexcept
{
    return count_in(__libc_malloc(size));
}
void *calloc(std::size_t count, std::size_t size) noexcept
{
    return count_in(__libc_calloc(count, size));
}
void *aligned_alloc(std::size_t alignment, std::size_t size) noexcept
{
    return count_in(__libc_memalign(alignment, size));
}
void *realloc(void *memory, std::size_t size) noexcept
{
    return memory ? __libc_realloc(memory, size) : malloc(size);
}
void free(void *memory) noexcept
{
    blocks -= memory ? 1 : 0;
    __libc_free(memory);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
#endif

int main()
{
    const test tests[] = {
        ON_THREAD(fibers_are_freed),
        ON_THREAD(blocks_kept_from_a_real_run_are_not_lost),
        ON_THREAD(children_are_freed),
        ON_THREAD(boxes_are_freed),
        ON_THREAD(values_sent_to_another_host_survive),
        ON_THREAD(another_host_can_join_a_crashed_fiber),
        ON_THREAD(a_scope_outlives_a_child_on_a_crashed_host),
        ON_THREAD(a_child_outlives_a_scope_on_a_crashed_host),
        ON_THREAD(a_child_may_throw_after_its_opener_has_crashed),
        ON_THREAD(a_child_that_never_ran_is_freed_with_its_crashed_scope),
        ON_THREAD(a_child_that_waits_for_a_stack_ends_with_its_host),
        ON_THREAD(an_abandoned_run_frees_everything),
    };
    return RUN_TESTS(tests);
}
