/* Internal: the functions of a scope's children. */
#ifndef TWILL_CXX_CHILDREN_HPP
#define TWILL_CXX_CHILDREN_HPP

#include <atomic>
#include <cstddef>
#include <utility>

#include <twill/cxx/failure.hpp>

namespace twill::detail
{

class child
{
  public:
    explicit child(first_failure &failure) noexcept : failure_(&failure)
    {
    }
    virtual ~child() = default;

    /* Destroys the function, whether or not it has run. From then on the child may be freed. */
    void end() noexcept
    {
        destroy_function();
        // Pairs with has_ended, or a sweep could free the child while its function is in use.
        failure_.store(nullptr, std::memory_order_release);
    }

  protected:
    template <typename Fn> int call(Fn &fn) noexcept
    {
        first_failure *const failure = failure_.load(std::memory_order_relaxed);
        failure_.store(started_mark(), std::memory_order_relaxed);
        return failure->run([&fn] { (void)std::move(fn)(); });
    }

  private:
    friend class children;

    virtual void destroy_function() noexcept = 0;

    [[nodiscard]] bool has_ended() const noexcept
    {
        return !failure_.load(std::memory_order_acquire);
    }

    first_failure *started_mark() noexcept
    {
        return reinterpret_cast<first_failure *>(this);
    }

    /* One that has started and not ended, in a closed scope, was stopped by a simulated crash. */
    [[nodiscard]] bool has_started() noexcept
    {
        return failure_.load(std::memory_order_relaxed) == started_mark();
    }

    child *next_ = nullptr;
    std::atomic<first_failure *> failure_; // started_mark while it runs, and then null
};

/*
 * A child that gets no stack never runs, so it cannot be left to free itself. Each stays on this
 * list, and spawners sweep out those that have ended whenever the list has about doubled.
 */
class children
{
  public:
    void add(child *added) noexcept
    {
        // Spawners that race here may lose counts, which only moves the next sweep.
        const std::size_t left = adds_until_sweep_.load(std::memory_order_relaxed);
        adds_until_sweep_.store(left > 0 ? left - 1 : least_adds, std::memory_order_relaxed);
        if (left == 0)
            sweep();
        push(added, added);
    }

    /* After a close. If that may have been refused, a child that has not ended is still running. */
    void clear(bool may_be_open) noexcept
    {
        for (child *next = take_all(); child *const each = next;) {
            next = each->next_;
            if (!each->has_ended() && may_be_open)
                misuse("a scope was joined or destroyed by a fiber that did not open it");
            if (!each->has_ended() && !each->has_started())
                each->end();
            delete each;
        }
    }

  private:
    // It bounds what a quiet scope keeps, to tens of KiB.
    static constexpr std::size_t least_adds = 256;

    void push(child *first, child *last) noexcept
    {
        last->next_ = first_.load(std::memory_order_relaxed);
        // Pairs with take_all, which would otherwise see children half made.
        while (!first_.compare_exchange_weak(last->next_, first, std::memory_order_release,
                                             std::memory_order_relaxed)) {
        }
    }

    child *take_all() noexcept
    {
        return first_.exchange(nullptr, std::memory_order_acquire);
    }

    [[gnu::noinline]] void sweep() noexcept
    {
        child *first = nullptr;
        child *last = nullptr;
        std::size_t kept = 0;
        for (child *next = take_all(); child *const each = next;) {
            next = each->next_;
            if (each->has_ended()) {
                delete each;
                continue;
            }
            each->next_ = std::exchange(first, each);
            if (kept++ == 0)
                last = each;
        }
        if (last)
            push(first, last);
        adds_until_sweep_.store(kept + least_adds, std::memory_order_relaxed);
    }

    std::atomic<child *> first_{nullptr};
    std::atomic<std::size_t> adds_until_sweep_{least_adds};
};

} // namespace twill::detail

#endif
