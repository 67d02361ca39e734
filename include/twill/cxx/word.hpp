/*
 * Internal: fibers that need no memory of their own, as in C. The function travels in the argument
 * word, and the result in the fiber's int. What that cannot hold is left in a locker.
 */
#ifndef TWILL_CXX_WORD_HPP
#define TWILL_CXX_WORD_HPP

#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

#include <twill/cxx/failure.hpp>
#include <twill/cxx/tracked.hpp>

namespace twill::detail
{

template <typename T>
inline constexpr bool is_word_result =
    std::is_void_v<T> || std::is_same_v<T, bool> || std::is_same_v<T, int>;

template <typename Fn>
inline constexpr bool is_word_function = std::is_trivially_copyable_v<Fn> &&
                                         sizeof(Fn) <= sizeof(void *);

/* Keeps exceptions and negative results until the join, each under a key that is below any error.
 */
class lockers
{
    /* What a simulation tracks, to empty a locker that a crash has left full. */
    struct ticket {
        lockers *issuer;
        int key;
    };

  public:
    struct contents {
        std::exception_ptr failure;
        int value; // in a free locker, the next free one
        std::unique_ptr<ticket> tracked;
    };

    static constexpr int first_key = -4096;

    /* Returns the key, or -ENOMEM. */
    [[gnu::cold, gnu::noinline]] int put(const std::exception_ptr &failure, int value) noexcept
    {
        try {
            const std::lock_guard<std::mutex> lock(mutex_);
            auto tracked = may_be_simulated() ? std::make_unique<ticket>() : nullptr;
            if (!all_)
                all_ = new std::vector<contents>;
            if (static_cast<std::size_t>(first_free_) == all_->size())
                all_->push_back({nullptr, first_free_ + 1, nullptr});
            const int key = first_key - first_free_;
            if (tracked) {
                *tracked = {this, key};
                twill_simulation_track(tracked.get(), abandon);
            }
            first_free_ = std::exchange(at(key), {failure, value, std::move(tracked)}).value;
            in_use_++;
            return key;
        } catch (...) {
            return -ENOMEM;
        }
    }

    contents take(int key) noexcept
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        contents taken = std::exchange(at(key), {nullptr, first_free_, nullptr});
        if (taken.tracked)
            (void)twill_simulation_untrack(taken.tracked.get());
        first_free_ = first_key - key;
        if (--in_use_ == 0) {
            delete std::exchange(all_, nullptr);
            first_free_ = 0;
        }
        return taken;
    }

    /* For a fiber whose C result is negative: returns its value, or throws. */
    [[gnu::cold, gnu::noinline]] int finish(int result)
    {
        if (result > first_key)
            throw_error(result);
        const contents taken = take(result);
        if (taken.failure)
            std::rethrow_exception(taken.failure);
        return taken.value;
    }

    std::exception_ptr discard(int result) noexcept
    {
        return result > first_key ? nullptr : take(result).failure;
    }

  private:
    static void abandon(void *arg) noexcept
    {
        const ticket lost = *static_cast<ticket *>(arg);
        contents taken = lost.issuer->take(lost.key);
        ::new (&taken.failure) std::exception_ptr; // forgets it: its destructor is the user's code
    }

    contents &at(int key) noexcept
    {
        return (*all_)[static_cast<std::size_t>(first_key - key)];
    }

    std::mutex mutex_; // not twill's, which a simulation may not share with other threads
    std::vector<contents> *all_ = nullptr; // a pointer, so that it outlasts static objects' fibers
    int first_free_ = 0;
    int in_use_ = 0;
};

/* A shared library may have its own, so each handle remembers which its fiber uses. */
inline lockers shared_lockers;

template <typename Fn> void *to_word(Fn fn) noexcept
{
    void *word = nullptr;
    if constexpr (!std::is_empty_v<Fn>)
        std::memcpy(&word, std::addressof(fn), sizeof fn);
    return word;
}

template <typename T, typename Fn> int run_word(void *word) noexcept
{
    alignas(Fn) unsigned char bytes[sizeof(Fn)];
    std::memcpy(bytes, &word, sizeof bytes);
    Fn &fn = *std::launder(reinterpret_cast<Fn *>(bytes));
    try {
        if constexpr (std::is_void_v<T>) {
            (void)std::move(fn)();
            return 0;
        } else {
            const T value = std::move(fn)();
            return static_cast<int>(value) >= 0 ? value : shared_lockers.put(nullptr, value);
        }
    } catch (const cancelled &) {
        return -ECANCELED;
    } catch (...) {
        return shared_lockers.put(std::current_exception(), 0);
    }
}

} // namespace twill::detail

#endif
