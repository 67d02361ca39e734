/* <twill.hpp>: the memory in which functions and results travel. */
#include <array>
#include <malloc.h>
#include <thread>
#include <vector>

#include "support.hpp"

namespace
{

constexpr std::int64_t kept_by_a_worker = 640 * 1024; // with malloc's own words, and some slack

test_child child;

std::int64_t heap_bytes()
{
    return static_cast<std::int64_t>(mallinfo2().uordblks);
}

struct nothing {
};

template <std::size_t Size, typename Extra> struct letters : Extra {
    explicit letters(unsigned first)
    {
        for (auto &each : bytes)
            each = static_cast<unsigned char>(first++);
    }
    void check(unsigned first) const
    {
        CHECK(bytes == letters(first).bytes);
    }
    std::array<unsigned char, Size> bytes{};
};

/* Each side may change workers between taking a block and giving it back. */
template <std::size_t Size, typename Extra> void pass_through(unsigned first)
{
    using cargo = letters<Size, Extra>;
    const auto echo = [given = cargo(first)] {
        (void)twill_yield();
        given.check(given.bytes[0]);
        return given;
    };
    auto large_result = twill::spawn([first] { return cargo(first); });
    auto large_function = twill::spawn([echo] { return echo().bytes.back(); });
    auto both = twill::spawn(echo);
    twill::scope scope;
    scope.spawn(echo);
    large_result.join().check(first);
    CHECK_EQ(large_function.join(), cargo(first).bytes.back());
    both.join().check(first);
}

template <std::size_t... Sizes> void pass_each(unsigned first)
{
    (pass_through<Sizes, nothing>(first), ...);
    (pass_through<Sizes, counted>(first), ...);
}

void every_size_arrives_whole()
{
    twill::scope scope;
    for (unsigned fiber = 0; fiber < 16; fiber++) {
        scope.spawn([fiber] {
            for (std::size_t round = 0; round < test_scaled(100); round++)
                pass_each<8, 9, 16, 17, 41, 48, 49, 104, 112, 113>(fiber +
                                                                   static_cast<unsigned>(round));
        });
    }
}

void a_long_lived_scope_keeps_nothing_of_its_children()
{
    SKIP_IF(test_is_slowed(), "the tool has its own heap");
    const std::int64_t before = heap_bytes();
    twill::scope scope(TWILL_SCOPE_OPTIONS(.limit = 8));
    for (int i = 0; i < 100000; i++)
        scope.spawn([first = i, last = 0L] { CHECK_GE(first, last); });
    CHECK_LE(heap_bytes() - before, 2 * kept_by_a_worker);
}

void spawn_and_join(std::size_t count, const twill_fiber_options *options = nullptr)
{
    std::vector<twill::fiber<long>> fibers(count);
    for (auto &fiber : fibers)
        fiber = twill::spawn([] { return 1L; }, options);
    for (auto &fiber : fibers)
        CHECK_EQ(fiber.join(), 1);
}

void a_worker_keeps_few_blocks_after_a_crowd()
{
    SKIP_IF(test_is_slowed(), "the tool has its own heap");
    std::vector<twill::fiber<>> grow_the_queues(100000);
    for (auto &fiber : grow_the_queues)
        fiber = twill::spawn([] {});
    for (auto &fiber : grow_the_queues)
        fiber.join();
    const std::int64_t before = heap_bytes();
    spawn_and_join(grow_the_queues.size());
    CHECK_LE(heap_bytes() - before, kept_by_a_worker);
}

void threads_and_runtimes_leave_no_blocks()
{
    SKIP_IF(test_is_slowed(), "the tool has its own heap");
    const auto use_both = [] {
        const twill::runtime runtime(TWILL_OPTIONS(.workers = 1));
        const twill_fiber_options there = *TWILL_FIBER_OPTIONS(.runtime = runtime.native_handle());
        runtime.call([] { spawn_and_join(2000); });
        std::thread([&] { spawn_and_join(2000, &there); }).join();
    };
    use_both();
    const std::int64_t before = heap_bytes();
    for (int i = 0; i < 20; i++)
        use_both();
    CHECK_LE(heap_bytes() - before, 256 * 1024);
}

void a_forked_child_keeps_no_blocks()
{
    SKIP_IF(test_under_tsan(), "the tool allows no threads after a fork");
    spawn_and_join(10);
    test_fork(&child, [] {
        for (const twill_cxx_block_list &list : twill_cxx_blocks)
            CHECK(!list.first && list.room == 0);
    });
    CHECK_EXIT(&child, 0);
}

} // namespace

int main()
{
    const test tests[] = {
        ON_WORKERS(every_size_arrives_whole, 1),
        ON_WORKERS(every_size_arrives_whole, 8),
        ON_WORKERS(a_long_lived_scope_keeps_nothing_of_its_children, 2),
        ON_WORKERS(a_worker_keeps_few_blocks_after_a_crowd, 1),
        ON_THREAD(threads_and_runtimes_leave_no_blocks),
        ON_WORKERS(a_forked_child_keeps_no_blocks, 1),
    };
    return RUN_TESTS(tests);
}
