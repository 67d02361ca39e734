// Boost.Fiber's side of the workloads: round_robin on one worker, work_stealing on several.
#include "harness.h"

#include <boost/fiber/all.hpp>

#include <array>
#include <atomic>
#include <climits>
#include <malloc.h>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace
{

namespace fibers = boost::fibers;
using channel = fibers::buffered_channel<uint64_t>;
constexpr auto success = fibers::channel_op_status::success;

// Boost's pooled_fixedsize_stack is not thread-safe, so this keeps a pool for each thread.
class cached_stack
{
  public:
    [[gnu::noinline]] static boost::context::stack_context allocate()
    {
        if (cache.empty())
            return fibers::fixedsize_stack(stack_size).allocate();
        const auto stack = cache.back();
        cache.pop_back();
        return stack;
    }

    [[gnu::noinline]] static void deallocate(boost::context::stack_context &stack)
    {
        if (cache.size() < most_cached)
            cache.push_back(stack);
        else
            fibers::fixedsize_stack(stack_size).deallocate(stack);
    }

  private:
    // The odd size keeps the tops of the stacks from sharing cache sets.
    static constexpr size_t stack_size = 16 * 1024 + 256;
    static constexpr size_t most_cached = 2048;
    static inline thread_local std::vector<boost::context::stack_context> cache;
};

template <typename Body>
fibers::fiber spawn(Body body, fibers::launch policy = fibers::launch::post)
{
    return {policy, std::allocator_arg, cached_stack(), std::move(body)};
}

template <typename Body> std::vector<fibers::fiber> spawn_group(size_t count, const Body &body)
{
    std::vector<fibers::fiber> group;
    group.reserve(count);
    for (size_t i = 0; i < count; i++)
        group.push_back(spawn(body));
    return group;
}

template <typename Group> void join_group(Group &&group)
{
    for (auto &fiber : group)
        fiber.join();
}

uint64_t yield_round(const bench *sample, uint64_t repeats)
{
    const bool must_switch = sample->workers == 1;
    const void *last_runner = nullptr;
    uint64_t switches = 0;
    const size_t count = sample->param * sample->workers;
    join_group(spawn_group(count, [&] {
        const char identity = 0;
        for (uint64_t i = 0; i < repeats; i++) {
            if (must_switch)
                switches += std::exchange(last_runner, &identity) != &identity ? 1 : 0;
            boost::this_fiber::yield();
        }
    }));
    bench_check(!must_switch || switches == count * repeats, "each yield switches");
    return count * repeats;
}

uint64_t spawn_round(const bench *sample, uint64_t repeats)
{
    std::vector<fibers::fiber> group(sample->param);
    std::vector<uint64_t> runs(sample->param);
    for (uint64_t batch = 0; batch < repeats; batch++) {
        for (size_t i = 0; i < group.size(); i++)
            group[i] = spawn([count = &runs[i]] { ++*count; });
        join_group(group);
    }
    for (const uint64_t count : runs)
        bench_check(count == repeats, "every fiber runs");
    return repeats * sample->param;
}

// launch::dispatch runs each child at once, which keeps fewer stacks alive than launch::post would.
uint64_t sum_subtree(uint64_t first_leaf, uint64_t leaves)
{
    constexpr size_t fan_out = 10;
    if (leaves == 1)
        return first_leaf;
    std::array<fibers::fiber, fan_out> children;
    std::array<uint64_t, fan_out> sums{};
    const uint64_t share = leaves / fan_out;
    for (size_t i = 0; i < fan_out; i++) {
        children[i] = spawn([=, &sums] { sums[i] = sum_subtree(first_leaf + i * share, share); },
                            fibers::launch::dispatch);
    }
    join_group(children);
    uint64_t total = 0;
    for (const uint64_t sum : sums)
        total += sum;
    return total;
}

uint64_t skynet_round(const bench * /*sample*/, uint64_t repeats)
{
    constexpr uint64_t leaves = 1000000;
    constexpr uint64_t tree_fibers = 1111110;
    for (uint64_t i = 0; i < repeats; i++)
        bench_check(sum_subtree(0, leaves) == bench_sum_below(leaves), "the leaves add up");
    return repeats * tree_fibers;
}

uint64_t ping_pong_round(const bench * /*sample*/, uint64_t repeats)
{
    channel pings(2); // a buffered_channel holds one item fewer than its size
    channel pongs(2);
    auto partner = spawn([&] {
        for (uint64_t item = 0; pings.pop(item) == success;)
            pongs.push(item + 1);
    });
    uint64_t ball = 0;
    for (uint64_t i = 0; i < repeats; i++) {
        pings.push(ball);
        pongs.pop(ball);
    }
    pings.close();
    partner.join();
    bench_check(ball == repeats, "every ball comes back");
    return repeats;
}

uint64_t many_to_many_round(const bench *sample, uint64_t repeats)
{
    channel items(1024);
    std::atomic<uint64_t> total{0};
    auto receivers = spawn_group(sample->param, [&] {
        uint64_t sum = 0;
        for (uint64_t item = 0; items.pop(item) == success;)
            sum += item;
        total += sum;
    });
    join_group(spawn_group(sample->param, [&] {
        for (uint64_t item = 0; item < repeats; item++)
            items.push(item);
    }));
    items.close();
    join_group(receivers);
    bench_check(total == sample->param * bench_sum_below(repeats), "the items add up");
    return sample->param * repeats;
}

uint64_t mutex_round(const bench *sample, uint64_t repeats)
{
    fibers::mutex mutex;
    uint64_t counter = 0;
    join_group(spawn_group(sample->param, [&] {
        for (uint64_t i = 0; i < repeats; i++) {
            const std::lock_guard<fibers::mutex> lock(mutex);
            counter++;
        }
    }));
    bench_check(counter == sample->param * repeats, "no addition is lost");
    return counter;
}

// Boost's idle workers spin by default, which is also their fastest setting.
void time_on_fiber(bench *sample)
{
    const unsigned workers = sample->workers;
    std::atomic<unsigned> ready{0};
    const auto become_worker = [&] {
        if (workers > 1)
            fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(workers);
        for (ready++; ready < workers;) // a thief must not meet a scheduler that is not yet there
            std::this_thread::yield();
    };
    for (unsigned i = 1; i < workers; i++) {
        std::thread([&] {
            become_worker();
            boost::this_fiber::sleep_for(std::chrono::hours(24));
        }).detach();
    }
    become_worker();
    spawn([=] { bench_time_rounds(sample); }).join();
}

} // namespace

int main(int argc, char **argv)
{
    static const std::array<bench_workload, 6> workloads{{
        {"yield", 16, time_on_fiber, yield_round},
        {"spawn", 1000, time_on_fiber, spawn_round},
        {"skynet", 0, time_on_fiber, skynet_round},
        {"ping-pong", 0, time_on_fiber, ping_pong_round},
        {"many-to-many", 4, time_on_fiber, many_to_many_round},
        {"mutex", 1, time_on_fiber, mutex_round},
    }};
    mallopt(M_TRIM_THRESHOLD, INT_MAX); // stacks that overflow the cache stay mapped
    // The other workers go on stealing from this thread's scheduler, so it must not be destroyed.
    std::_Exit(bench_main(argc, argv, workloads.data(), workloads.size()));
}
