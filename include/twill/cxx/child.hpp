/* Internal: the block of a scope's child, which frees it when it ends. */
#ifndef TWILL_CXX_CHILD_HPP
#define TWILL_CXX_CHILD_HPP

#include <cstddef>
#include <new>
#include <utility>

#include <twill/cxx/block.hpp>
#include <twill/cxx/failure.hpp>
#include <twill/cxx/support.h>

namespace twill::detail
{

/* A job's owner. Its head is for the scope, in case it never runs. */
class child
{
  public:
    static constexpr std::size_t head = sizeof(twill_cxx_child);
    static constexpr std::size_t plain_size = head;
    static constexpr std::size_t size = head;
    static constexpr bool may_be_plain = true;
    static constexpr std::size_t alignment = alignof(twill_cxx_child);

    template <typename Job> static twill_cxx_child *begin(block job) noexcept
    {
        return ::new (job.memory()) twill_cxx_child{nullptr, discard<Job>};
    }

    template <typename Fn> static int call(void * /*memory*/, Fn &fn) noexcept
    {
        return run_leaving_exception([&fn] { return (void)std::move(fn)(), 0; });
    }

    static void end(block job) noexcept
    {
        job.give_back();
    }

  private:
    template <typename Job> static void discard(twill_cxx_child *unrun) noexcept
    {
        Job::destroy_function(unrun);
        Job::block_at(unrun).give_back();
    }
};

} // namespace twill::detail

#endif
