#include "handlers.h"

#include <exception>

namespace
{

/* Its address tells one caller's exception from another's. */
struct Attempt {
    void (*wait)();
    bool is_intact;
};

struct WaitsWhileUnwinding {
    Attempt &attempt;
    ~WaitsWhileUnwinding()
    {
        attempt.wait();
        attempt.is_intact &= std::uncaught_exceptions() == 1;
    }
};

struct Failure {
    const Attempt *attempt;
};

bool has_no_exception()
{
    return std::uncaught_exceptions() == 0 && !std::current_exception();
}

void fail(Attempt &attempt)
{
    const WaitsWhileUnwinding guard{attempt};
    throw Failure{&attempt};
}

void fail_again_and_rethrow(Attempt &attempt)
{
    const std::exception_ptr outer = std::current_exception();
    try {
        fail(attempt);
    } catch (const Failure &) {
        attempt.wait();
        attempt.is_intact &= std::uncaught_exceptions() == 0 && std::current_exception() != outer;
    }
    attempt.wait();
    attempt.is_intact &= std::current_exception() == outer;
    throw;
}

bool keeps_its_exceptions(void (*wait)())
{
    Attempt attempt{wait, has_no_exception()};
    try {
        try {
            fail(attempt);
        } catch (const Failure &) {
            fail_again_and_rethrow(attempt);
        }
    } catch (const Failure &failure) {
        attempt.is_intact &= failure.attempt == &attempt;
    }
    wait();
    return attempt.is_intact && has_no_exception();
}

} // namespace

const handlers cxx_handlers = {keeps_its_exceptions, has_no_exception};
