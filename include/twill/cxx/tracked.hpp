/* Internal: memory that a simulation frees, with no destructor run, if a crash stops its user. */
#ifndef TWILL_CXX_TRACKED_HPP
#define TWILL_CXX_TRACKED_HPP

#include <cstddef>
#include <new>

#include <twill/simulate.h>

namespace twill::detail
{

/* It may be another thread that is simulated. Then the calls that track do nothing. */
inline bool may_be_simulated() noexcept
{
    return __builtin_expect(__atomic_load_n(&twill_simulations_running, __ATOMIC_RELAXED) != 0, 0);
}

/* The same memory as `new` takes for a type of that alignment. */
template <std::size_t Alignment> class tracked_heap
{
  public:
    static void *take(std::size_t size)
    {
        void *const memory =
            is_over_aligned ? ::operator new(size, alignment) : ::operator new(size);
        track(memory);
        return memory;
    }

    static void give(void *memory) noexcept
    {
        if (may_be_simulated())
            (void)twill_simulation_untrack(memory);
        discard(memory);
    }

    static void track(void *memory) noexcept
    {
        if (may_be_simulated())
            twill_simulation_track(memory, discard);
    }

  private:
    static constexpr bool is_over_aligned = Alignment > __STDCPP_DEFAULT_NEW_ALIGNMENT__;
    static constexpr std::align_val_t alignment{Alignment};

    static void discard(void *memory) noexcept
    {
        if constexpr (is_over_aligned)
            ::operator delete(memory, alignment);
        else
            ::operator delete(memory);
    }
};

} // namespace twill::detail

#endif
