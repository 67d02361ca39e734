/* Internal: a fiber's function, in one block with what its owner needs afterwards. */
#ifndef TWILL_CXX_JOB_HPP
#define TWILL_CXX_JOB_HPP

#include <utility>

#include <twill/cxx/pool.hpp>

namespace twill::detail
{

/* Base is a task or a child. Its `call` runs the function, and its `end` comes last. */
template <typename Base, typename Fn> class job final : public Base, public pooled<job<Base, Fn>>
{
  public:
    template <typename From, typename... ForBase>
    job(std::in_place_t /*tag*/, From &&fn, ForBase &...for_base)
        : Base(for_base...), function_(std::forward<From>(fn))
    {
    }
    ~job() override
    {
    }

    static int run(void *arg) noexcept
    {
        job &self = *static_cast<job *>(arg);
        const int result = self.call(self.function_);
        self.end();
        return result;
    }

  private:
    void destroy_function() noexcept override
    {
        function_.~Fn();
    }

    union { // it dies with the fiber, before the block does
        Fn function_;
    };
};

} // namespace twill::detail

#endif
