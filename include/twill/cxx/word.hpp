/*
 * Internal: fibers that need no memory of their own, as in C. The function travels in the argument
 * word, and the result in the fiber's int. What that cannot hold is left for the joiner, in a word.
 */
#ifndef TWILL_CXX_WORD_HPP
#define TWILL_CXX_WORD_HPP

#include <cstdint>
#include <cstring>
#include <exception>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include <twill/cxx/failure.hpp>
#include <twill/cxx/support.h>

namespace twill::detail
{

template <typename T>
inline constexpr bool is_word_result =
    std::is_void_v<T> || std::is_same_v<T, bool> || std::is_same_v<T, int>;

template <typename Fn>
inline constexpr bool is_word_function = std::is_trivially_copyable_v<Fn> &&
                                         sizeof(Fn) <= sizeof(void *);

inline std::exception_ptr take_exception(twill_cxx_ending ending) noexcept
{
    return take_exception(ending.result == TWILL_CXX_THREW ? ending.word : nullptr);
}

/* For a fiber whose C result is negative: returns its value, or throws. */
[[gnu::cold, gnu::noinline]] inline int finish_word(twill_cxx_ending ending)
{
    if (ending.result == TWILL_CXX_NEGATIVE)
        return static_cast<int>(reinterpret_cast<std::intptr_t>(ending.word));
    throw_outcome(ending.result, take_exception(ending));
}

template <typename Fn> void *to_word(Fn fn) noexcept
{
    void *word = nullptr;
    if constexpr (!std::is_empty_v<Fn>)
        std::memcpy(&word, std::addressof(fn), sizeof fn);
    return word;
}

template <typename T, typename Fn> int call_word(void *word) noexcept
{
    alignas(Fn) unsigned char bytes[sizeof(Fn)];
    std::memcpy(bytes, &word, sizeof bytes);
    Fn &fn = *std::launder(reinterpret_cast<Fn *>(bytes));
    return run_leaving_exception([&fn]() -> int {
        if constexpr (std::is_void_v<T>) {
            (void)std::move(fn)();
            return 0;
        } else {
            const T value = std::move(fn)();
            if (__builtin_expect(static_cast<int>(value) >= 0, 1))
                return value;
            (void)twill_cxx_leave(reinterpret_cast<void *>(static_cast<std::intptr_t>(value)));
            return TWILL_CXX_NEGATIVE;
        }
    });
}

} // namespace twill::detail

#endif
