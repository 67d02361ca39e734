/*
 * Nothing stops a handle from being closed and freed while we look, or its descriptor's number from
 * being used again. So we ask the kernel first, and check afterwards. A fiber that has stayed in
 * one wait has kept the handle's memory, and a handle that still has holds has kept its descriptor.
 *
 * The system calls are direct, since a sanitizer would report that race.
 */
#include "inspect/handles.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "inspect/safe_read.h"
#include "io/handle.h"
#include "io/net/address.h"

enum { LONGEST_PATH_SHOWN = 255 };

/* False, with nothing added, for a socket without that address. */
static bool add_address(struct text *text, const char *prefix, const struct address *address)
{
    const bool is_unix = address->any.sa_family == AF_UNIX;
    char name[TWILL_ADDRESS_SIZE];
    if (address->length <= sizeof(sa_family_t) || address_format(address, name, sizeof name) != 0)
        return false;
    text_printf(text, "%s%s", prefix, is_unix ? "" : name);
    if (is_unix)
        text_quote(text, name, QUOTE_AS_JSON);
    return true;
}

static bool add_socket_end(struct text *text, const char *prefix, long call, int fd)
{
    struct address address = {.length = sizeof address.local};
    return syscall(call, fd, &address.any, &address.length) == 0 &&
           add_address(text, prefix, &address);
}

/* For what has no path, the kernel gives a name such as "pipe:[1234]", which both ends share. */
static void add_path(struct text *text, int fd)
{
    char link[sizeof "/proc/thread-self/fd/-2147483648"];
    char path[LONGEST_PATH_SHOWN + 2] = "";
    (void)snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    if (syscall(SYS_readlinkat, AT_FDCWD, link, path, sizeof path - 1) <= 0)
        return;
    text_printf(text, ", ");
    text_quote_start(text, path, LONGEST_PATH_SHOWN);
}

static void add_ends(struct text *text, int fd)
{
    const bool has_local = add_socket_end(text, ", local ", SYS_getsockname, fd);
    const bool has_peer = add_socket_end(text, ", peer ", SYS_getpeername, fd);
    if (!has_local && !has_peer)
        add_path(text, fd);
}

void handle_describe(struct text *text, const twill_io *io, const struct snapshot *waiter)
{
    twill_io copy;
    if (!snapshot_is_in_wait(waiter) || !safe_read(&copy, (uintptr_t)io, sizeof copy) ||
        copy.fd < 0)
        return;
    struct text ends = {0};
    add_ends(&ends, copy.fd);
    if (safe_read(&copy, (uintptr_t)io, sizeof copy) && snapshot_is_in_wait(waiter)) {
        if (load_relaxed(&copy.holds) == 0)
            text_printf(text, " (was fd %d)", copy.fd);
        else
            text_printf(text, " (fd %d%s)", copy.fd,
                        ends.length > 0 && !ends.failed ? ends.bytes : "");
    }
    text_free(&ends);
}

void handle_describe_connect(struct text *text, const struct snapshot *waiter)
{
    struct address address;
    if (safe_read(&address, (uintptr_t)waiter->object, sizeof address) &&
        snapshot_is_in_wait(waiter))
        (void)add_address(text, " to ", &address);
}
