/* A user's C++ program, which needs all of the installed <twill.hpp>. */
#include <twill.hpp>

int main()
{
    try {
        return twill::run([] { return twill::spawn([] { return 0; }).join(); });
    } catch (...) {
        return 1;
    }
}
