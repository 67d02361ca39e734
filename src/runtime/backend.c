#include <twill/io.h>

#include "io/reactor/poller.h"
#include "runtime/runtime.h"

int twill_runtime_backend(const twill_runtime *rt, const char **why)
{
    return rt ? io_poller_backend(&rt->scheduler, why) : -EINVAL;
}
