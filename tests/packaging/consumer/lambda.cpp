/* A user's C++ program, which needs all of the installed <twill.hpp>. */
#include <twill.hpp>

int main()
{
    try {
        return twill::run([] {
            long sum = 0;
            for (long i = 1; i <= 3; i++)
                sum += twill::spawn([i, factor = 2L] { return i * factor; }).join();
            return sum == 12 ? 0 : 1;
        });
    } catch (...) {
        return 1;
    }
}
