/* twill_cxx_bench: some of twill_bench's workloads, written with <twill.hpp>. */
#include "harness.h"

#include <atomic>
#include <vector>

#include <twill.hpp>

namespace
{

constexpr std::size_t many_to_many_capacity = 1024;

using word_channel = twill::channel<std::uint64_t>;

void time_on_fiber(bench *bench)
{
    twill::run([bench] { bench_time_rounds(bench); }, TWILL_OPTIONS(.workers = bench->workers));
}

std::uint64_t spawn_round(const bench *bench, std::uint64_t repeats)
{
    std::vector<twill::fiber<int>> fibers(bench->param);
    std::uint64_t finished = 0;
    for (std::uint64_t batch = 0; batch < repeats; batch++) {
        for (auto &fiber : fibers)
            fiber = twill::spawn([] { return 1; });
        for (auto &fiber : fibers)
            finished += static_cast<std::uint64_t>(fiber.join());
    }
    bench_check(finished == repeats * fibers.size(), "every fiber runs");
    return finished;
}

std::uint64_t spawn_values_round(const bench *bench, std::uint64_t repeats)
{
    const std::size_t count = bench->param;
    std::vector<twill::fiber<std::uint64_t>> fibers(count);
    std::uint64_t sum = 0;
    for (std::uint64_t batch = 0; batch < repeats; batch++) {
        std::uint64_t offset = 0;
        for (auto &fiber : fibers)
            fiber = twill::spawn([base = batch * count, i = offset++] { return base + i; });
        for (auto &fiber : fibers)
            sum += fiber.join();
    }
    bench_check(sum == bench_sum_below(repeats * count), "the results add up");
    return repeats * count;
}

std::uint64_t scope_round(const bench *bench, std::uint64_t repeats)
{
    std::atomic<std::uint64_t> finished{0};
    for (std::uint64_t opened = 1; opened <= repeats; opened++) {
        twill::scope scope;
        for (std::size_t i = 0; i < bench->param; i++) {
            scope.spawn([&finished] {
                if (!twill_cancelled())
                    finished++;
            });
        }
        scope.join();
        bench_check(finished == opened * bench->param, "no child outlives its scope");
    }
    return repeats * bench->param;
}

std::uint64_t ping_pong_round(const bench * /*bench*/, std::uint64_t repeats)
{
    const word_channel serves(1);
    const word_channel replies(1);
    auto partner = twill::spawn([&] {
        while (const auto ball = serves.recv())
            bench_check(replies.send(*ball + 1), "the channel is open");
    });
    std::uint64_t ball = 0;
    for (std::uint64_t i = 0; i < repeats; i++) {
        bench_check(serves.send(ball), "the channel is open");
        ball = replies.recv().value();
    }
    serves.close();
    partner.join();
    bench_check(ball == repeats, "every ball comes back");
    return repeats;
}

std::uint64_t many_to_many_round(const bench *bench, std::uint64_t repeats)
{
    const word_channel channel(many_to_many_capacity);
    std::vector<twill::fiber<std::uint64_t>> receivers(bench->param);
    std::vector<twill::fiber<>> senders(bench->param);
    for (auto &receiver : receivers) {
        receiver = twill::spawn([&channel] {
            std::uint64_t sum = 0;
            while (const auto item = channel.recv())
                sum += *item;
            return sum;
        });
    }
    for (auto &sender : senders) {
        sender = twill::spawn([&channel, repeats] {
            for (std::uint64_t item = 0; item < repeats; item++)
                bench_check(channel.send(item), "the channel is open");
        });
    }
    for (auto &sender : senders)
        sender.join();
    channel.close();
    std::uint64_t sum = 0;
    for (auto &receiver : receivers)
        sum += receiver.join();
    bench_check(sum == bench->param * bench_sum_below(repeats), "the items add up");
    return bench->param * repeats;
}

const bench_workload workloads[] = {
    {"spawn", 1000, time_on_fiber, spawn_round},
    {"spawn-values", 1000, time_on_fiber, spawn_values_round},
    {"scope", 100, time_on_fiber, scope_round},
    {"ping-pong", 0, time_on_fiber, ping_pong_round},
    {"many-to-many", 4, time_on_fiber, many_to_many_round},
};

} // namespace

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
