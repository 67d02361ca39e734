/*
 * cxx NUMBER...: twill from C++. Adds up the squares of its arguments, a fiber for each.
 *
 * The scope awaits its children on every way out. The first exception among them cancels the
 * others, and travels through the scope's opener and twill::run to main.
 */
#include <charconv>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include <twill.hpp>

namespace
{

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
    twill::mutex mutex;
    std::int64_t sum = 0;
    twill::scope scope(TWILL_SCOPE_OPTIONS(.limit = 8)); // after what its children use
    for (const std::string &number : numbers) {
        scope.spawn([&] {
            const std::int64_t value = square(number);
            const std::lock_guard lock(mutex);
            sum += value;
        });
    }
    scope.join();
    return sum;
}

} // namespace

int main(int argc, char **argv)
{
    try {
        const std::vector<std::string> numbers(argv + 1, argv + argc);
        const std::int64_t sum =
            twill::run([&] { return sum_of_squares(numbers); }, TWILL_OPTIONS(.workers = 4));
        std::puts(std::to_string(sum).c_str());
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "cxx: %s\n", error.what());
        return 1;
    }
}
