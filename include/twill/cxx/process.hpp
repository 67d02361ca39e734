/* Child processes that end with their handle. */
#ifndef TWILL_CXX_PROCESS_HPP
#define TWILL_CXX_PROCESS_HPP

#include <cstdlib>
#include <string>
#include <vector>

#include <twill/cxx/owned.hpp>
#include <twill/cxx/time.hpp>
#include <twill/process.h>

namespace twill
{
namespace detail
{

inline std::vector<const char *> argv_of(const std::vector<std::string> &arguments)
{
    std::vector<const char *> argv;
    argv.reserve(arguments.size() + 1);
    for (const std::string &argument : arguments) {
        // The child would silently get less than the caller has checked.
        if (argument.find('\0') != std::string::npos)
            throw_error(-EINVAL);
        argv.push_back(argument.c_str());
    }
    argv.push_back(nullptr);
    return argv;
}

inline void free_text(char *text) noexcept
{
    std::free(text);
}

} // namespace detail

/** Owns a child process. Destruction kills and reaps it, unless it has been waited for. */
class process
{
  public:
    explicit process(const std::vector<std::string> &arguments,
                     const twill_process_options *options = nullptr, deadline until = forever)
        : handle_(detail::create(twill_process_start, detail::argv_of(arguments).data(), options,
                                 until.native_handle()))
    {
    }

    /** Returns the status, as waitpid(2) gives it. Cancelling the caller kills the child. */
    [[nodiscard]] int wait(deadline until = forever) const
    {
        int status = 0;
        check(twill_process_wait(native_handle(), &status, until.native_handle()));
        return status;
    }

    /** Sends a signal. It does nothing once the child has been reaped. */
    void kill(int number) const
    {
        detail::succeeded(twill_process_kill(native_handle(), number), -ESRCH);
    }

    [[nodiscard]] pid_t id() const noexcept
    {
        return twill_process_id(native_handle());
    }

    [[nodiscard]] twill_process *native_handle() const noexcept
    {
        return handle_.get();
    }

  private:
    detail::owned<twill_process, twill_process_free> handle_;
};

struct process_result {
    int status; // as waitpid(2) gives it
    std::string output;
    std::string errors;
};

/** Runs a child to its end and collects what it writes, as twill_process_run does. */
inline process_result run_process(const std::vector<std::string> &arguments,
                                  const twill_process_options *options = nullptr,
                                  deadline until = forever)
{
    twill_process_result left{};
    const int result =
        twill_process_run(&left, detail::argv_of(arguments).data(), options, until.native_handle());
    const detail::owned<char, detail::free_text> output(left.output);
    const detail::owned<char, detail::free_text> errors(left.errors);
    check(result);
    return {left.status, {left.output, left.output_size}, {left.errors, left.errors_size}};
}

} // namespace twill

#endif
