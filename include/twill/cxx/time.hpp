/* Deadlines from std::chrono, sleeping, and stretches. */
#ifndef TWILL_CXX_TIME_HPP
#define TWILL_CXX_TIME_HPP

#include <chrono>
#include <type_traits>
#include <utility>

#include <twill/cxx/error.hpp>
#include <twill/deadline.h>
#include <twill/fiber.h>
#include <twill/time.h>

namespace twill
{

/** The clock of twill_now. Unlike std::chrono::steady_clock, it follows a simulation's time. */
struct clock {
    using duration = std::chrono::nanoseconds;
    using rep = duration::rep;
    using period = duration::period;
    using time_point = std::chrono::time_point<clock>;
    static constexpr bool is_steady = true;

    static time_point now() noexcept
    {
        return time_point(duration(twill_now()));
    }
};

/** A moment, made from a duration from now or a time point of any clock. It saturates. */
class deadline
{
  public:
    constexpr explicit deadline(twill_time when) noexcept : when_(when)
    {
    }

    template <typename Rep, typename Period>
    deadline(std::chrono::duration<Rep, Period> wait) noexcept : when_(twill_after(round_up(wait)))
    {
    }

    /** Another clock is read once, so a later change to it does not move the deadline. */
    template <typename Clock, typename Duration>
    deadline(std::chrono::time_point<Clock, Duration> when) : when_(TWILL_FOREVER)
    {
        const wide since_epoch = when.time_since_epoch();
        if constexpr (std::is_same_v<Clock, clock>) {
            // The first two moments would be taken for an option's "none", and for TWILL_NOWAIT.
            const twill_time moment = round_up(since_epoch);
            when_ = moment > TWILL_NOWAIT ? moment : TWILL_NOWAIT + 1;
        } else if (when != when.max()) {
            when_ = twill_after(round_up(since_epoch - wide(Clock::now().time_since_epoch())));
        }
    }

    [[nodiscard]] constexpr twill_time native_handle() const noexcept
    {
        return when_;
    }

  private:
    // No duration overflows this, and it holds any 64-bit count exactly.
    using wide = std::chrono::duration<long double, std::nano>;

    static constexpr std::int64_t round_up(wide span) noexcept
    {
        const long double ns = span.count();
        if (ns >= static_cast<long double>(INT64_MAX))
            return INT64_MAX;
        const std::int64_t whole = ns > 0 ? static_cast<std::int64_t>(ns) : 0;
        return static_cast<long double>(whole) < ns ? whole + 1 : whole;
    }

    twill_time when_;
};

inline constexpr deadline forever{TWILL_FOREVER};
inline constexpr deadline nowait{TWILL_NOWAIT};

inline void sleep(deadline until)
{
    check(twill_sleep_until(until.native_handle()));
}

inline void yield()
{
    check(twill_yield());
}

/** While it lives, the caller's waits throw twill::cancelled once the deadline has passed. */
class stretch
{
  public:
    explicit stretch(deadline until) noexcept
    {
        twill_deadline_begin(&stretch_, until.native_handle());
    }
    stretch(const stretch &) = delete;
    stretch &operator=(const stretch &) = delete;

    ~stretch()
    {
        if (is_open_)
            twill_deadline_end(&stretch_, 0);
    }

  private:
    template <typename Fn> friend decltype(auto) within(deadline until, Fn &&fn);

    bool end_as_timeout() noexcept
    {
        is_open_ = false;
        return twill_deadline_end(&stretch_, -ECANCELED) == -ETIMEDOUT;
    }

    twill_deadline stretch_{};
    bool is_open_ = true;
};

/** Returns fn(), run in a stretch. If that deadline alone cancels it, this throws timed_out. */
template <typename Fn> decltype(auto) within(deadline until, Fn &&fn)
{
    stretch limit(until);
    try {
        return std::forward<Fn>(fn)();
    } catch (const cancelled &) {
        if (limit.end_as_timeout())
            throw timed_out();
        throw;
    }
}

/** While it lives, cancellation and the stretches around it are held off. */
class shield
{
  public:
    shield() noexcept
    {
        twill_shield();
    }
    shield(const shield &) = delete;
    shield &operator=(const shield &) = delete;

    ~shield()
    {
        twill_unshield();
    }
};

} // namespace twill

#endif
