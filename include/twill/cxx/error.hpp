/* The exceptions that stand for the C interface's errors. */
#ifndef TWILL_CXX_ERROR_HPP
#define TWILL_CXX_ERROR_HPP

#include <system_error>

#include <twill/base.h>

namespace twill
{

/** A call has failed. Its code() compares with std::errc. */
class error : public std::system_error
{
  public:
    explicit error(int number) : std::system_error(number, std::generic_category())
    {
    }
};

/** The caller was cancelled, or its stretch has run out. Let it pass. */
class cancelled : public error
{
  public:
    cancelled() : error(ECANCELED)
    {
    }
};

/** A deadline has passed. */
class timed_out : public error
{
  public:
    timed_out() : error(ETIMEDOUT)
    {
    }
};

namespace detail
{

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(int result)
{
    if (result == -ECANCELED)
        throw cancelled();
    if (result == -ETIMEDOUT)
        throw timed_out();
    throw error(-result);
}

/* Whether a call succeeded. The error `ordinary` gives false, and any other is thrown. */
inline bool succeeded(ssize_t result, int ordinary)
{
    if (__builtin_expect(result >= 0, 1))
        return true;
    if (result != ordinary)
        throw_error(static_cast<int>(result));
    return false;
}

} // namespace detail

/** Returns the result of a C call, or throws if it is negative. */
template <typename Result> Result check(Result result)
{
    if (result < 0)
        detail::throw_error(static_cast<int>(result));
    return result;
}

} // namespace twill

#endif
