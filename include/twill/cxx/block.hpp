/* Internal: memory for a fiber's function and result. malloc would cost half as much as a spawn. */
#ifndef TWILL_CXX_BLOCK_HPP
#define TWILL_CXX_BLOCK_HPP

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include <twill/cxx/support.h>
#include <twill/cxx/tracked.hpp>

namespace twill::detail
{

constexpr std::size_t round_up(std::size_t size, std::size_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

/* In assembly, or the compiler could keep one thread's lists across a wait that ends on another. */
inline twill_cxx_block_list *own_block_lists() noexcept
{
    twill_cxx_block_list *lists;
#if defined(__x86_64__)
    __asm__ volatile("{movq %%fs:0, %0|mov %0, qword ptr fs:[0]}\n\t"
                     "{addq twill_cxx_blocks@gottpoff(%%rip), %0"
                     "|add %0, qword ptr [rip + twill_cxx_blocks@gottpoff]}"
                     : "=r"(lists)
                     :
                     : "cc", "memory");
#else
    std::uintptr_t thread;
    __asm__ volatile("adrp %0, :gottprel:twill_cxx_blocks\n\t"
                     "ldr %0, [%0, #:gottprel_lo12:twill_cxx_blocks]\n\t"
                     "mrs %1, tpidr_el0\n\tadd %0, %0, %1"
                     : "=r"(lists), "=r"(thread)
                     :
                     : "memory");
#endif
    return lists;
}

/*
 * The address of a block, with marks in its low bits, of which at least one is set. Two name the
 * list that it goes back to, on any thread. The third says that it is not plain: see job.hpp.
 */
class block
{
  public:
    explicit block(std::uintptr_t word) noexcept
        : block(reinterpret_cast<void *>(word & ~all_marks), word & all_marks)
    {
    }

    static constexpr bool is_listed(std::size_t size, std::size_t alignment)
    {
        return size <= size_of(TWILL_CXX_BLOCK_SIZES) && alignment <= alignof(void *);
    }

    static bool is_marked(std::uintptr_t word) noexcept
    {
        return (word & all_marks) != 0;
    }

    /* The commonest kind. With its marks known, a join takes fewer steps. */
    static bool is_small_and_plain(std::uintptr_t word) noexcept
    {
        return __builtin_expect(((word - 1) & all_marks) == 0, 1);
    }

    static block small_and_plain(std::uintptr_t word) noexcept
    {
        return {reinterpret_cast<void *>(word - 1), 1};
    }

    template <std::size_t Size, std::size_t Alignment> static void *take()
    {
        if constexpr (is_listed(Size, Alignment))
            return pop<list_for(Size)>();
        else
            return allocate(Size, Alignment);
    }

    /* For memory that `take` gave with the same Size and Alignment. */
    template <std::size_t Size, std::size_t Alignment, bool IsPlain>
    static block at(void *memory) noexcept
    {
        static_assert(!IsPlain || is_listed(Size, Alignment), "some mark has to be set");
        return block(memory, (is_listed(Size, Alignment) ? list_for(Size) : unlisted) +
                                 (IsPlain ? 0 : not_plain_mark));
    }

    void give_back() const noexcept
    {
        // An index would hold up the list's next use. A join has its own way for small, plain
        // blocks, so of the rest the middle size is the likeliest.
        const std::uintptr_t list = marks_ & list_marks;
        if (__builtin_expect(list == 2, 1))
            push<2>(memory_);
        else if (list == 1)
            push<1>(memory_);
        else if (list == 3)
            push<3>(memory_);
        else
            release(memory_);
    }

    [[nodiscard]] bool is_plain() const noexcept
    {
        return (marks_ & not_plain_mark) == 0;
    }

    [[nodiscard]] void *memory() const noexcept
    {
        return memory_;
    }

    [[nodiscard]] std::uintptr_t word() const noexcept
    {
        return reinterpret_cast<std::uintptr_t>(memory_) + marks_;
    }

  private:
    static constexpr std::uintptr_t unlisted = 0;
    static constexpr std::uintptr_t list_marks = 3;
    static constexpr std::uintptr_t not_plain_mark = 4;
    static constexpr std::uintptr_t all_marks = list_marks | not_plain_mark;

    block(void *memory, std::uintptr_t marks) noexcept : memory_(memory), marks_(marks)
    {
    }

    /* 24, 56 and 120 bytes. With malloc's word in front, each fills a power of two. */
    static constexpr std::size_t size_of(std::uintptr_t list)
    {
        return (2 * sizeof(void *) << list) - sizeof(void *);
    }

    static constexpr std::uintptr_t list_for(std::size_t size)
    {
        std::uintptr_t list = 1;
        while (size_of(list) < size)
            list++;
        return list;
    }

    template <std::uintptr_t List> static void *pop()
    {
        twill_cxx_block_list &list = own_block_lists()[List - 1];
        void *const first = list.first;
        if (__builtin_expect(!first, 0))
            return allocate(size_of(List), alignof(void *));
        list.first = *std::launder(static_cast<void **>(first));
        list.room += size_of(List);
        return first;
    }

    template <std::uintptr_t List> static void push(void *memory) noexcept
    {
        twill_cxx_block_list &list = own_block_lists()[List - 1];
        if (__builtin_expect(list.room < size_of(List), 0))
            return release(memory);
        list.room -= size_of(List);
        list.first = ::new (memory) void *(list.first);
    }

    [[gnu::noinline]] static void *allocate(std::size_t size, std::size_t alignment)
    {
        void *const memory = alignment <= alignof(void *)
                                 ? std::malloc(size)
                                 : std::aligned_alloc(alignment, round_up(size, alignment));
        if (!memory)
            throw std::bad_alloc();
        if (may_be_simulated())
            twill_simulation_track(memory, std::free);
        return memory;
    }

    [[gnu::noinline]] static void release(void *memory) noexcept
    {
        if (may_be_simulated())
            (void)twill_simulation_untrack(memory);
        std::free(memory);
    }

    void *memory_;
    std::uintptr_t marks_;
};

inline void *place_in(void *memory, std::size_t offset) noexcept
{
    return static_cast<unsigned char *>(memory) + offset;
}

template <typename Object> Object &object_in(void *memory, std::size_t offset) noexcept
{
    return *std::launder(static_cast<Object *>(place_in(memory, offset)));
}

} // namespace twill::detail

#endif
