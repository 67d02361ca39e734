/*
 * cxx NUMBER...: twill from C++. Adds up the squares of its arguments, a fiber for each.
 *
 * A scope held by an object joins its children on every way out, and carries the first exception
 * back to the parent. Exceptions follow their fiber, so it may wait in a catch block, or in a
 * destructor during unwinding. The one rule is that an exception must not leave a fiber's function.
 */
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include <twill.h>

namespace
{

void check(int result)
{
    if (result < 0)
        throw std::system_error(-result, std::generic_category());
}

// Works with std::lock_guard, and puts only the fiber to sleep.
class Mutex
{
  public:
    void lock()
    {
        twill_mutex_lock(&mutex_);
    }
    void unlock()
    {
        twill_mutex_unlock(&mutex_);
    }

  private:
    twill_mutex mutex_{};
};

// Declare it after whatever its children use, so that it is destroyed first.
class Scope
{
  public:
    explicit Scope(std::size_t limit)
    {
        check(twill_scope_open(&scope_, TWILL_SCOPE_OPTIONS(.limit = limit)));
    }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;

    ~Scope()
    {
        twill_scope_cancel(scope_);
        twill_scope_close(scope_);
    }

    // For the fiber that made the scope.
    void spawn(std::function<void()> body)
    {
        Child &child = children_.emplace_back(Child{this, std::move(body)});
        const int result = twill_scope_spawn(scope_, run_child, &child, TWILL_FOREVER);
        if (result == -ECANCELED)
            join(); // throws what cancelled the scope, if a child did
        check(result);
    }

    // Waits for the children, and throws the first exception among them.
    void join()
    {
        check(twill_scope_wait(scope_, TWILL_FOREVER));
        if (failure_)
            std::rethrow_exception(failure_);
    }

  private:
    struct Child {
        Scope *scope;
        std::function<void()> body;
    };

    static int run_child(void *arg) noexcept
    {
        const Child &child = *static_cast<Child *>(arg);
        try {
            child.body();
            return 0;
        } catch (...) {
            const std::lock_guard<Mutex> lock(child.scope->mutex_);
            if (!child.scope->failure_)
                child.scope->failure_ = std::current_exception();
            return -ECANCELED; // any error cancels the siblings
        }
    }

    twill_scope *scope_ = nullptr;
    std::deque<Child> children_; // a deque, since each child holds a pointer into it
    Mutex mutex_;
    std::exception_ptr failure_;
};

std::int64_t square(const std::string &text)
{
    std::int16_t number = 0;
    const char *const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, number);
    if (parsed.ec != std::errc() || parsed.ptr != end)
        throw std::invalid_argument("not a number from -32768 to 32767: " + text);
    return std::int64_t{number} * number;
}

std::int64_t sum_of_squares(const std::vector<std::string> &numbers)
{
    Mutex mutex;
    std::int64_t sum = 0;
    Scope scope(8);
    for (const std::string &number : numbers) {
        scope.spawn([&] {
            const std::int64_t value = square(number);
            const std::lock_guard<Mutex> lock(mutex);
            sum += value;
        });
    }
    scope.join();
    return sum;
}

int print_sum(void *numbers) noexcept
{
    try {
        const std::int64_t sum = sum_of_squares(*static_cast<std::vector<std::string> *>(numbers));
        std::puts(std::to_string(sum).c_str());
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "cxx: %s\n", error.what());
        return 1;
    }
}

} // namespace

int main(int argc, char **argv)
{
    std::vector<std::string> numbers(argv + 1, argv + argc);
    const int result = twill_run(print_sum, &numbers, TWILL_OPTIONS(.workers = 4));
    if (result < 0)
        std::fprintf(stderr, "cxx: %s\n", twill_strerror(result));
    return result == 0 ? 0 : 1;
}
