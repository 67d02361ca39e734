/*
 * Where new handles come from. A simulation installs its own environment, for the fibers of its
 * runtime. Everybody else, plain threads too, has the real one.
 */
#ifndef TWILL_IO_ENVIRONMENT_H
#define TWILL_IO_ENVIRONMENT_H

#include <twill/net.h>

#include "io/reactor/poller.h"
#include "os/entropy.h"

struct address;
struct file_request;

/*
 * An entry that is NULL is left to the kernel, as all are in the real environment. The arguments
 * have been checked, an address is well formed, and `options` is complete. Only `connect` has been
 * through wait_enter.
 */
struct io_environment {
    int (*listen)(twill_io **out, const char *address, const twill_listen_options *options);
    int (*bind)(twill_io **out, const char *address, const twill_listen_options *options);
    int (*connect)(twill_io **out, const char *address, twill_time deadline);
    /* For handles made by twill_io_new, with that side's lock. */
    ssize_t (*receive)(twill_io *io, struct msghdr *message, int flags, twill_time deadline);
    ssize_t (*send)(twill_io *io, const struct msghdr *message, int flags, twill_time deadline);
    /* The address that twill_send_to is to use for a name. It does not switch. */
    int (*look_up)(twill_io *io, const char *text, struct address *out);
    int (*open)(twill_io **out, const char *path, int flags, const twill_open_options *options,
                twill_time deadline);
    /* See io/file_request.h. */
    ssize_t (*serve_path)(const struct file_request *request, twill_time deadline);
    uint64_t (*random)(void);
    /* Calls on descriptors, signals and children give -ENOTSUP, and no helper thread is used. */
    bool hides_kernel;
};

static inline const struct io_environment *io_environment(void)
{
    static const struct io_environment real = {0};
    const struct worker *const worker = this_worker();
    const struct io_environment *const installed =
        worker ? io_poller_of(worker->scheduler)->environment : NULL;
    return installed ? installed : &real;
}

/* For a runtime's first fiber, before it does anything else. */
static inline void io_environment_install(const struct io_environment *environment)
{
    io_poller_of(this_worker()->scheduler)->environment = environment;
}

/* twill_random, for the layers below the simulator. */
static inline uint64_t io_random(void)
{
    const struct io_environment *const environment = io_environment();
    return environment->random ? environment->random() : entropy_draw();
}

/* wait_enter, for a call that only the kernel can serve. */
static inline int io_enter_kernel(twill_time deadline)
{
    return io_environment()->hides_kernel ? -ENOTSUP : wait_enter(deadline);
}

#endif
