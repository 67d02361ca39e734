#include "runtime/options.h"

#include "base/options.h"
#include "fiber/stack.h"
#include "os/cpus.h"

#define OLDEST_SIZE offsetof(twill_options, on_worker_start)
#define DEFAULT_QUEUE_CAPACITY ((size_t)1 << 16)
#define MAX_QUEUE_CAPACITY ((size_t)1 << 30)
#define DEFAULT_MAX_SPARES 256
#define DEFAULT_MAX_FIBERS ((size_t)1 << 24)

unsigned runtime_default_workers(void)
{
    const unsigned usable = cpus_usable();
    return MIN(usable, TWILL_MAX_WORKERS);
}

int runtime_options_complete(twill_options *out, const twill_options *given)
{
    uint8_t stack_order = STACK_DEFAULT_ORDER;
    if (!options_read(out, sizeof *out, OLDEST_SIZE, given) || out->workers > TWILL_MAX_WORKERS ||
        out->backend < TWILL_BACKEND_AUTO || out->backend > TWILL_BACKEND_URING ||
        !stack_order_for_size(out->stack_size, &stack_order) ||
        out->queue_capacity > MAX_QUEUE_CAPACITY || out->stall_after < 0 ||
        out->max_spare_workers < TWILL_NO_SPARES || out->max_spare_workers > TWILL_MAX_WORKERS)
        return -EINVAL;
    out->stack_size = (size_t)1 << stack_order;
    if (out->workers == 0)
        out->workers = runtime_default_workers();
    if (out->queue_capacity == 0)
        out->queue_capacity = DEFAULT_QUEUE_CAPACITY;
    if (out->max_spare_workers == 0)
        out->max_spare_workers = DEFAULT_MAX_SPARES;
    if (out->max_fibers == 0)
        out->max_fibers = DEFAULT_MAX_FIBERS;
    return 0;
}
