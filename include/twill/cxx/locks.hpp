/* Locks with the standard library's interfaces, which put a fiber to sleep and not its thread. */
#ifndef TWILL_CXX_LOCKS_HPP
#define TWILL_CXX_LOCKS_HPP

#include <condition_variable>
#include <mutex>

#include <twill/cxx/error.hpp>
#include <twill/cxx/time.hpp>
#include <twill/locks.h>

namespace twill
{

/** As std::timed_mutex. Only the timed calls obey cancellation. */
class mutex
{
  public:
    constexpr mutex() noexcept = default;
    mutex(const mutex &) = delete;
    mutex &operator=(const mutex &) = delete;

    void lock() noexcept
    {
        twill_mutex_lock(&mutex_);
    }
    [[nodiscard]] bool try_lock() noexcept
    {
        return twill_mutex_lock_until(&mutex_, TWILL_NOWAIT) == 0;
    }
    [[nodiscard]] bool try_lock_until(deadline until)
    {
        return detail::succeeded(twill_mutex_lock_until(&mutex_, until.native_handle()),
                                 -ETIMEDOUT);
    }
    [[nodiscard]] bool try_lock_for(deadline wait)
    {
        return try_lock_until(wait);
    }
    void unlock() noexcept
    {
        twill_mutex_unlock(&mutex_);
    }

    twill_mutex *native_handle() noexcept
    {
        return &mutex_;
    }

  private:
    twill_mutex mutex_{};
};

/** As std::shared_timed_mutex. Only the timed calls obey cancellation. */
class shared_mutex
{
  public:
    constexpr shared_mutex() noexcept = default;
    shared_mutex(const shared_mutex &) = delete;
    shared_mutex &operator=(const shared_mutex &) = delete;

    void lock() noexcept
    {
        twill_rwlock_write(&lock_);
    }
    [[nodiscard]] bool try_lock() noexcept
    {
        return twill_rwlock_write_until(&lock_, TWILL_NOWAIT) == 0;
    }
    [[nodiscard]] bool try_lock_until(deadline until)
    {
        return detail::succeeded(twill_rwlock_write_until(&lock_, until.native_handle()),
                                 -ETIMEDOUT);
    }
    [[nodiscard]] bool try_lock_for(deadline wait)
    {
        return try_lock_until(wait);
    }
    void unlock() noexcept
    {
        twill_rwlock_write_unlock(&lock_);
    }

    void lock_shared() noexcept
    {
        twill_rwlock_read(&lock_);
    }
    [[nodiscard]] bool try_lock_shared() noexcept
    {
        return twill_rwlock_read_until(&lock_, TWILL_NOWAIT) == 0;
    }
    [[nodiscard]] bool try_lock_shared_until(deadline until)
    {
        return detail::succeeded(twill_rwlock_read_until(&lock_, until.native_handle()),
                                 -ETIMEDOUT);
    }
    [[nodiscard]] bool try_lock_shared_for(deadline wait)
    {
        return try_lock_shared_until(wait);
    }
    void unlock_shared() noexcept
    {
        twill_rwlock_read_unlock(&lock_);
    }

    twill_rwlock *native_handle() noexcept
    {
        return &lock_;
    }

  private:
    twill_rwlock lock_{};
};

/** As std::condition_variable. A cancelled wait throws, with the mutex locked again. */
class condition_variable
{
  public:
    constexpr condition_variable() noexcept = default;
    condition_variable(const condition_variable &) = delete;
    condition_variable &operator=(const condition_variable &) = delete;

    void notify_one() noexcept
    {
        twill_cond_signal(&cond_);
    }
    void notify_all() noexcept
    {
        twill_cond_broadcast(&cond_);
    }

    std::cv_status wait_until(std::unique_lock<mutex> &lock, deadline until)
    {
        const int result =
            twill_cond_wait(&cond_, lock.mutex()->native_handle(), until.native_handle());
        return detail::succeeded(result, -ETIMEDOUT) ? std::cv_status::no_timeout
                                                     : std::cv_status::timeout;
    }
    std::cv_status wait_for(std::unique_lock<mutex> &lock, deadline span)
    {
        return wait_until(lock, span);
    }
    void wait(std::unique_lock<mutex> &lock)
    {
        wait_until(lock, forever);
    }

    template <typename Ready>
    bool wait_until(std::unique_lock<mutex> &lock, deadline until, Ready ready)
    {
        while (!ready()) {
            if (wait_until(lock, until) == std::cv_status::timeout)
                return ready();
        }
        return true;
    }
    template <typename Ready>
    bool wait_for(std::unique_lock<mutex> &lock, deadline span, Ready ready)
    {
        return wait_until(lock, span, std::move(ready));
    }
    template <typename Ready> void wait(std::unique_lock<mutex> &lock, Ready ready)
    {
        wait_until(lock, forever, std::move(ready));
    }

    twill_cond *native_handle() noexcept
    {
        return &cond_;
    }

  private:
    twill_cond cond_{};
};

} // namespace twill

#endif
