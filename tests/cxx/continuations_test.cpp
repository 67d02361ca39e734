/* <twill.hpp>: fibers whose lambda hands over to a C continuation, with a result of its own. */
#include <sys/socket.h>

#include "support.hpp"

namespace
{

twill_io *readable;
int status_given;

void continue_with(int result)
{
    const twill_ready_fn finish = [](void *arg, int status) {
        status_given = status;
        return static_cast<int>(reinterpret_cast<std::intptr_t>(arg));
    };
    void *const arg = reinterpret_cast<void *>(static_cast<std::intptr_t>(result));
    CHECK_OK(twill_continue_when_readable(readable, finish, arg, TWILL_FOREVER));
}

twill::io open_readable()
{
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    CHECK_OK(shutdown(ends[1], SHUT_WR));
    twill_io *far = nullptr;
    CHECK_OK(twill_io_adopt(&readable, ends[0]));
    CHECK_OK(twill_io_adopt(&far, ends[1]));
    CHECK_OK(twill_close(far));
    return twill::io(readable);
}

void a_continuations_error_is_thrown_and_the_value_destroyed()
{
    const twill::io owner = open_readable();
    for (const int error : {ERANGE, ENOTRECOVERABLE, ENOMEM, EHOSTDOWN}) {
        CHECK_EQ(twill::spawn([] { return -77; }).join(), -77); // leaves a word in the descriptor
        CHECK_ERROR(error, twill::spawn([error] { continue_with(-error); }).join());
        CHECK_ERROR(error, twill::spawn([error] { return continue_with(-error), 42L; }).join());
        CHECK_ERROR(error, twill::spawn([error, count = counted()] {
                               return continue_with(-error), counted();
                           }).join());
        CHECK_EQ(status_given, 0);
        CHECK_EQ(counted::alive, 0);
    }
    CHECK_EQ(twill::spawn([] { return continue_with(0), 42L; }).join(), 42);
    twill::spawn([] { continue_with(1); }).join();
    twill::spawn([count = counted()] { continue_with(1); }).join();
}

void a_continuation_cannot_swallow_an_exception()
{
    const twill::io owner = open_readable();
    CHECK_FAILS("word", twill::spawn([] { continue_with(0), throw failure("word"); }).join());
    CHECK_EQ(status_given, -ECANCELED);
    CHECK_FAILS("block",
                twill::spawn([]() -> counted { continue_with(0), throw failure("block"); }).join());
    CHECK_THROWS(twill::cancelled,
                 twill::spawn([]() -> long { continue_with(0), throw twill::cancelled(); }).join());
    CHECK_THROWS(twill::cancelled,
                 twill::spawn([] { continue_with(0), throw twill::cancelled(); }).join());
    twill::scope scope;
    scope.spawn(wait_for_cancel);
    scope.spawn([count = counted()] { continue_with(0), throw failure("child"); });
    CHECK_FAILS("child", scope.join());
}

} // namespace

int main()
{
    const test tests[] = {
        ON_WORKERS(a_continuations_error_is_thrown_and_the_value_destroyed, 1),
        ON_WORKERS(a_continuation_cannot_swallow_an_exception, 1),
    };
    return RUN_TESTS(tests);
}
