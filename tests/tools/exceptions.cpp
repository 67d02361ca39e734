#include "user.h"

namespace
{

struct waits_while_unwinding {
    int &count;
    ~waits_while_unwinding()
    {
        MUST(twill_yield() == 0);
        count++;
    }
};

void descend(int depth, int &unwound)
{
    const waits_while_unwinding guard{unwound};
    char padding[200] = {};
    MUST(twill_yield() == padding[depth]);
    if (depth == 0)
        throw 7;
    descend(depth - 1, unwound);
}

} // namespace

int throw_across_waits(void * /*unused*/)
{
    for (int round = 0; round < 3; round++) {
        int unwound = 0;
        try {
            descend(5 - round, unwound);
        } catch (int thrown) {
            MUST(thrown == 7);
        }
        MUST(unwound == 6 - round);
    }
    return 0;
}
