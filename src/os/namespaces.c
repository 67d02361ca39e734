#include "os/namespaces.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Mounts come last, since entering them may take /proc away. */
static const char *const links[NAMESPACE_KINDS] = {"ns/net", "ns/uts", "ns/ipc", "ns/cgroup",
                                                   "ns/mnt"};
enum { MOUNTS = NAMESPACE_KINDS - 1 };

static bool may_enter(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & 1U << CAP_SYS_ADMIN);
}

void namespaces_of_thread(struct namespaces *out)
{
    const int saved = errno;
    *out = (struct namespaces){0};
    const size_t kinds = may_enter() ? NAMESPACE_KINDS : 0;
    for (size_t kind = 0; kind < kinds; kind++) {
        char path[32];
        struct stat status;
        (void)snprintf(path, sizeof path, "/proc/thread-self/%s", links[kind]);
        if (stat(path, &status) == 0)
            out->ids[kind] = status.st_ino;
    }
    errno = saved;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        (void)close(fd);
}

/* setns would leave the caller at the top of the namespace, outside any chroot. */
static void enter_mounts(int task, int mounts)
{
    const int root = openat(task, "root", O_PATH | O_CLOEXEC);
    const int cwd = openat(task, "cwd", O_PATH | O_CLOEXEC);
    if (root >= 0 && cwd >= 0 && unshare(CLONE_FS) == 0 && setns(mounts, CLONE_NEWNS) == 0)
        (void)(fchdir(root) == 0 && chroot(".") == 0 && fchdir(cwd) == 0);
    close_if_open(root);
    close_if_open(cwd);
}

/* `task` is a thread's folder in /proc. False if that thread is in another namespace. */
static bool follow(int task, size_t kind, ino_t id)
{
    const int fd = openat(task, links[kind], O_RDONLY | O_CLOEXEC);
    struct stat status;
    const bool matches = fd >= 0 && fstat(fd, &status) == 0 && status.st_ino == id;
    if (matches && kind == MOUNTS)
        enter_mounts(task, fd);
    else if (matches)
        (void)setns(fd, 0);
    close_if_open(fd);
    return matches;
}

static void enter(size_t kind, ino_t id)
{
    DIR *const tasks = opendir("/proc/self/task");
    if (!tasks)
        return;
    bool is_found = false;
    for (const struct dirent *entry; !is_found && (entry = readdir(tasks));) {
        const int task = openat(dirfd(tasks), entry->d_name, O_PATH | O_CLOEXEC);
        is_found = task >= 0 && follow(task, kind, id);
        close_if_open(task);
    }
    (void)closedir(tasks);
}

void namespaces_enter(const struct namespaces *wanted)
{
    const int saved = errno;
    struct namespaces own;
    namespaces_of_thread(&own);
    for (size_t kind = 0; kind < NAMESPACE_KINDS; kind++) {
        if (wanted->ids[kind] && own.ids[kind] && wanted->ids[kind] != own.ids[kind])
            enter(kind, wanted->ids[kind]);
    }
    errno = saved;
}
