/* <twill.hpp>: what a dump says about fibers that lambdas run. */
#include <sys/mman.h>
#include <unistd.h>

#include "support.hpp"

namespace
{

std::string dump()
{
    const int fd = memfd_create("dump", MFD_CLOEXEC);
    CHECK_OK(twill_dump(twill_runtime_self(), fd));
    std::string text(1 << 16, '\0');
    const ssize_t length = pread(fd, text.data(), text.size(), 0);
    CHECK_GE(length, 1);
    text.resize(static_cast<std::size_t>(length));
    close(fd);
    return text;
}

std::string place(int line)
{
    return " at dump_test.cpp:" + std::to_string(line) + "\n";
}

void a_dump_shows_the_programs_lines_and_not_the_headers()
{
    twill::scope scope;
    const int first = __LINE__ + 1;
    const auto word = twill::spawn([] { twill::sleep(1h); });
    const auto block = twill::spawn([count = counted()] { twill::sleep(2h); });
    scope.spawn([] { twill::sleep(3h); });
    scope.spawn([count = counted()] { twill::sleep(4h); });
    twill::sleep(1ms);
    const std::string text = dump();
    scope.cancel();
    SKIP_IF(text.find("Backtraces need") != std::string::npos, "there is no libdw");
    for (int line = first; line < first + 4; line++) {
        CHECK_CONTAINS(text.c_str(), ("operator()" + place(line)).c_str());
#ifdef __OPTIMIZE__
        CHECK_CONTAINS(text.c_str(), ("spawned by " + std::string(__func__) + place(line)).c_str());
#endif
    }
    const std::string others = text.substr(text.find(" sleeps"));
    CHECK_EQ(others.find("_ZN"), std::string::npos);
    CHECK_EQ(others.find("job.hpp"), std::string::npos);
}

} // namespace

int main()
{
    const test tests[] = {ON_WORKERS(a_dump_shows_the_programs_lines_and_not_the_headers, 1)};
    return RUN_TESTS(tests);
}
