/* <twill.hpp>: channels, locks, deadlines, I/O and child processes. */
#include <fcntl.h>
#include <memory>
#include <shared_mutex>
#include <sys/wait.h>
#include <vector>

#include "support.hpp"

namespace
{

void plain_values_go_straight_through()
{
    struct point {
        explicit point(int value) : x(value)
        {
        }
        int x; // NOLINT(misc-non-private-member-variables-in-classes)
    };
    const twill::channel<point> points(2);
    CHECK(!points.try_recv());
    CHECK_THROWS(twill::timed_out, points.recv(1ms));
    CHECK(points.send(point(1)) && points.try_send(point(2)) && !points.try_send(point(3)));
    CHECK(points.size() == 2 && points.capacity() == 2 && !points.is_closed());
    points.close();
    CHECK(points.is_closed() && !points.send(point(4)));
    point first(0);
    CHECK_OK(twill_chan_recv(points.native_handle(), &first, TWILL_NOWAIT));
    CHECK_EQ(first.x, 1);
    CHECK_EQ(points.recv().value_or(first).x, 2);
    CHECK(!points.recv());
}

void owning_values_arrive_in_order()
{
    const twill::channel<std::unique_ptr<int>> numbers;
    auto sender = twill::spawn([&] {
        for (int i = 0; i < 1000; i++)
            CHECK(numbers.send(std::make_unique<int>(i)));
        numbers.close();
    });
    int expected = 0;
    while (const auto number = numbers.recv())
        CHECK_EQ(**number, expected++);
    CHECK_EQ(expected, 1000);
    sender.join();
}

void a_channel_destroys_what_is_left_even_if_cancelled()
{
    const counted original;
    twill::channel<counted> left(4);
    CHECK(left.send(original) && left.send(counted()));
    CHECK_EQ(counted::alive, 3);
    const twill::stretch expired(0s);
    left = twill::channel<counted>();
    CHECK_EQ(counted::alive, 1);
}

// NOLINTBEGIN(bugprone-use-after-move): that is the promise
void a_failed_send_leaves_the_value_with_the_caller()
{
    const twill::channel<std::unique_ptr<counted>> channel;
    auto value = std::make_unique<counted>();
    CHECK(!channel.try_send(std::move(value)));
    CHECK(value);
    CHECK_THROWS(twill::timed_out, channel.send(std::move(value), 1ms));
    CHECK(value);
    {
        const twill::stretch brief(1ms);
        CHECK_THROWS(twill::cancelled, channel.send(std::move(value)));
    }
    CHECK(value);
    channel.close();
    CHECK(!channel.send(std::move(value)));
    CHECK(value);
}
// NOLINTEND(bugprone-use-after-move)

void a_move_that_could_throw_is_never_made()
{
    struct fragile : counted {
        fragile() = default;
        fragile(const fragile &) = default;
        // NOLINTNEXTLINE(bugprone-exception-escape, performance-noexcept-move-constructor)
        fragile(fragile && /*other*/) noexcept(false)
        {
            throw failure("moved");
        }
    };
    const twill::channel<fragile> channel(1);
    CHECK(channel.send(fragile()) && !channel.try_send(fragile()));
    const auto received = channel.recv();
    CHECK(received);
    CHECK_EQ(counted::alive, 1);
}

void locks_fit_the_standard_guards()
{
    twill::mutex mutex;
    twill::shared_mutex shared;
    int total = 0;
    twill::scope scope;
    for (int i = 0; i < 20; i++) {
        scope.spawn([&] {
            const std::scoped_lock both(mutex, shared);
            const int seen = total;
            twill::yield();
            total = seen + 1;
        });
    }
    scope.join();
    CHECK_EQ(total, 20);
    {
        const std::lock_guard held(mutex);
        CHECK(!std::unique_lock(mutex, std::try_to_lock) && !std::unique_lock(mutex, 1ms));
        const std::shared_lock reading(shared);
        CHECK(std::shared_lock(shared, std::try_to_lock) && std::shared_lock(shared, 1h));
        CHECK(!std::unique_lock(shared, std::chrono::system_clock::now()));
    }
    const std::unique_lock writing(shared, 1h);
    CHECK(writing && !std::shared_lock(shared, 1ms) && !shared.try_lock_shared());
}

void a_condition_wait_always_ends_with_the_lock()
{
    twill::mutex mutex;
    twill::condition_variable changed;
    bool ready = false;
    std::unique_lock lock(mutex);
    CHECK(changed.wait_for(lock, 1ms) == std::cv_status::timeout);
    CHECK(!changed.wait_for(lock, 1ms, [&] { return ready; }));
    CHECK_THROWS(twill::timed_out, twill::within(1ms, [&] { changed.wait(lock); }));
    CHECK(!mutex.try_lock());
    auto setter = twill::spawn([&] {
        const std::lock_guard held(mutex);
        ready = true;
        changed.notify_one();
    });
    changed.wait(lock, [&] { return ready; });
    CHECK(ready);
    setter.join();
}

twill_time when(twill::deadline deadline)
{
    return deadline.native_handle();
}

void deadlines_round_up_and_saturate()
{
    using namespace std::chrono;
    CHECK_EQ(when(hours::max()), TWILL_FOREVER);
    CHECK_EQ(when(nanoseconds::max()), TWILL_FOREVER);
    CHECK_EQ(when(duration<double>::max()), TWILL_FOREVER);
    CHECK_EQ(when(duration<std::uint64_t>::max()), TWILL_FOREVER);
    CHECK_EQ(when(system_clock::time_point::max()), TWILL_FOREVER);
    CHECK_EQ(when(twill::clock::time_point::max()), TWILL_FOREVER);
    CHECK_EQ(when(time_point<steady_clock, hours>(hours::max() - 1h)), TWILL_FOREVER);
    for (const twill_time past :
         {when(hours::min()), when(0s), when(system_clock::time_point::min()),
          when(twill::clock::time_point::min())})
        CHECK(past > TWILL_NOWAIT && past <= twill_now());
    CHECK_EQ(
        when(time_point<twill::clock, duration<int, std::pico>>(duration<int, std::pico>(5001))),
        6);

    const twill_time before = twill_now();
    for (const twill_time later : {when(1h), when(3600.0s), when(steady_clock::now() + 1h)})
        CHECK(later >= before + 3600 * TWILL_SEC &&
              later <= twill_after(3600 * TWILL_SEC) + (twill_now() - before));
}

void only_the_stretch_that_ran_out_times_out()
{
    CHECK_EQ(twill::within(1h, [] { return 4; }), 4);
    twill::scope earlier;
    earlier.spawn(wait_for_cancel);
    CHECK_THROWS(twill::timed_out, twill::within(1ms, [&] { earlier.join(); }));
    CHECK_FAILS("other", twill::within(0s, [] { throw failure("other"); }));
    CHECK_THROWS(twill::timed_out, twill::within(1ms, [] {
                     CHECK_THROWS(twill::cancelled, twill::within(1h, wait_for_cancel));
                     twill::yield();
                 }));
    CHECK_THROWS(twill::timed_out, twill::within(1ms, [] {
                     twill::scope scope;
                     scope.spawn(wait_for_cancel);
                 }));
    CHECK(!twill_cancelled());
}

void echo_lines(const twill::io &listener)
{
    const twill::stream peer(listener.accept());
    while (const auto line = peer.read_line(100)) {
        peer.write(*line);
        peer.flush();
    }
}

void handles_close_themselves()
{
    const twill::io listener = twill::listen("127.0.0.1:0");
    auto server = twill::spawn([&] { echo_lines(listener); });
    {
        const twill::io client = twill::connect(listener.local_address());
        char reply = 0;
        CHECK_THROWS(twill::timed_out, client.read(&reply, 1, 1ms));
        client.write("x\r\n");
        CHECK_EQ(client.read(&reply, 1), 1);
        CHECK_EQ(reply, 'x');
    }
    server.join(); // it ends only once the client has closed
    CHECK(THROWN(std::system_error, twill::open("/no/such/file", O_RDONLY)).code() ==
          std::errc::no_such_file_or_directory);
    twill::io full = twill::open("/dev/full", O_WRONLY);
    CHECK_ERROR(ENOSPC, full.write("x"));
    full.close();
    CHECK(!full.native_handle());
}

void a_process_ends_with_its_handle()
{
    const auto left = twill::run_process({"sh", "-c", "echo out; echo err >&2; exit 3"});
    CHECK_EQ(WEXITSTATUS(left.status), 3);
    CHECK(left.output == "out\n" && left.errors == "err\n");
    CHECK_ERROR(EINVAL, twill::run_process({"echo", std::string("a\0b", 3)}));

    const twill::process killed({"sleep", "1000"});
    CHECK_THROWS(twill::timed_out, killed.wait(1ms));
    killed.kill(SIGKILL);
    CHECK_EQ(WTERMSIG(killed.wait()), SIGKILL);
    killed.kill(SIGKILL);

    const pid_t dropped = twill::process({"sleep", "1000"}).id();
    CHECK_EQ(waitpid(dropped, nullptr, WNOHANG), -1);
}

} // namespace

int main()
{
    const test tests[] = {
        ON_THREAD(plain_values_go_straight_through),
        ON_WORKERS(owning_values_arrive_in_order, 2),
        ON_WORKERS(a_channel_destroys_what_is_left_even_if_cancelled, 1),
        ON_WORKERS(a_failed_send_leaves_the_value_with_the_caller, 1),
        ON_WORKERS(a_move_that_could_throw_is_never_made, 1),
        ON_WORKERS(locks_fit_the_standard_guards, 4),
        ON_WORKERS(a_condition_wait_always_ends_with_the_lock, 2),
        ON_THREAD(deadlines_round_up_and_saturate),
        ON_WORKERS(only_the_stretch_that_ran_out_times_out, 2),
        ON_WORKERS(handles_close_themselves, 2),
        ON_WORKERS(a_process_ends_with_its_handle, 2),
    };
    return RUN_TESTS(tests);
}
