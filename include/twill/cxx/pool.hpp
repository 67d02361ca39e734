/* Internal: memory for a fiber's function and result. malloc would cost half as much as a spawn. */
#ifndef TWILL_CXX_POOL_HPP
#define TWILL_CXX_POOL_HPP

#include <cstddef>
#include <new>

#include <twill/cxx/tracked.hpp>

/* A sanitizer has to see every free: to it, a block that two fibers use in turn is a race. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TWILL_SANITIZED_ 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define TWILL_SANITIZED_ 1
#endif
#endif

namespace twill::detail
{

#ifdef TWILL_SANITIZED_
inline constexpr std::size_t pool_bytes = 0;
#else
inline constexpr std::size_t pool_bytes = 128 * 1024; // for each thread and size
#endif

/*
 * Each thread's free blocks of one size. A block may go back on any thread. The calls are never
 * inlined, or the compiler could keep one thread's list across a wait that ends on another.
 * A simulation passes the lists by, since it has to track each block.
 */
template <std::size_t Size> class pool
{
  public:
    [[gnu::noinline]] static void *take()
    {
        return !list_.first || may_be_simulated() ? take_slow() : pop();
    }

    [[gnu::noinline]] static void give(void *memory) noexcept
    {
        if (list_.room == 0 || may_be_simulated())
            give_slow(memory);
        else
            push(memory);
    }

  private:
    struct block {
        block *next;
    };

    // It has no destructor, which would put a test on every use.
    struct list {
        block *first;
        std::size_t room;
        bool has_begun;
    };

    struct emptier {
        ~emptier()
        {
            while (list_.first)
                ::operator delete(pop());
            list_.room = 0;
        }
    };

    static void *pop() noexcept
    {
        block *const first = list_.first;
        list_.first = first->next;
        list_.room++;
        return first;
    }

    [[gnu::noinline]] static void *take_slow()
    {
        return tracked_heap<>::take(Size);
    }

    static void push(void *memory) noexcept
    {
        list_.first = new (memory) block{list_.first};
        list_.room--;
    }

    [[gnu::cold, gnu::noinline]] static void give_slow(void *memory) noexcept
    {
        tracked_heap<>::give(memory);
        if (!list_.has_begun) {
            static thread_local const emptier at_thread_exit;
            list_ = {nullptr, pool_bytes / Size, true};
        }
    }

    static inline thread_local list list_{};
};

/* With malloc's word in front, each fills a power of two. */
inline constexpr std::size_t smallest_block = 24;
inline constexpr std::size_t middle_block = 56;
inline constexpr std::size_t largest_block = 120;

constexpr std::size_t block_size_for(std::size_t size)
{
    if (size <= smallest_block)
        return smallest_block;
    return size <= middle_block ? middle_block : largest_block;
}

/* As a base of T, it has `new T` use a pool. Large and over-aligned types go to the heap. */
template <typename T> struct pooled {
    static void *operator new(std::size_t size)
    {
        if constexpr (sizeof(T) <= block_size_for(sizeof(T)))
            return pool<block_size_for(sizeof(T))>::take();
        else
            return tracked_heap<>::take(size);
    }
    static void operator delete(void *memory) noexcept
    {
        if constexpr (sizeof(T) <= block_size_for(sizeof(T)))
            pool<block_size_for(sizeof(T))>::give(memory);
        else
            tracked_heap<>::give(memory);
    }

    static void *operator new(std::size_t size, std::align_val_t /*alignment*/)
    {
        return tracked_heap<alignof(T)>::take(size);
    }
    static void operator delete(void *memory, std::align_val_t /*alignment*/) noexcept
    {
        tracked_heap<alignof(T)>::give(memory);
    }
};

} // namespace twill::detail

#endif
