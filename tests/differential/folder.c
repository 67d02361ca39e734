#include "folder.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "buffers.h"
#include "settle.h"
#include "support/test.h"
#include "way.h"

enum { DATA_SIZE = 10 * BLOCK + 100, SMALL_DISK_PAGES = 48, MOST_DIGESTED = 1 << 20 };

static const char *const files[] = {"data", "empty", "missing"};
static const char *const others[] = {"link", "dangling", "fifo", "ballast"};

static struct path root;
static bool may_mount;
static bool is_small;

static bool write_text(const char *path, const char *text)
{
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool is_written = write(fd, text, strlen(text)) > 0;
    CHECK_OK(close(fd));
    return is_written;
}

static bool enter_user_namespace(void)
{
    char users[64];
    char groups[64];
    snprintf(users, sizeof users, "0 %u 1", geteuid());
    snprintf(groups, sizeof groups, "0 %u 1", getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && write_text("/proc/self/uid_map", users) &&
           write_text("/proc/self/setgroups", "deny") && write_text("/proc/self/gid_map", groups);
}

void folder_enter_namespace(void)
{
    may_mount = (unshare(CLONE_NEWNS) == 0 || enter_user_namespace()) &&
                mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) == 0;
}

/* tmpfs may take the flag, but has no device to go to. */
static bool has_direct_io(const char *place)
{
    const int fd = open(place, O_TMPFILE | O_RDWR | O_DIRECT | O_CLOEXEC, CREATION_MODE);
    if (fd < 0)
        return false;
    struct statfs disk;
    CHECK_OK(fstatfs(fd, &disk));
    CHECK_OK(close(fd));
    return disk.f_type != TMPFS_MAGIC;
}

static const char *choose_place(void)
{
    const char *const chosen = getenv("TMPDIR");
    const char *const places[] = {chosen && *chosen ? chosen : "/tmp", "/var/tmp", "."};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (has_direct_io(places[i]))
            return places[i];
    }
    return places[0];
}

bool folder_make(bool on_small_disk)
{
    snprintf(root.text, sizeof root.text, "%s/twill-differential-XXXXXX", choose_place());
    CHECK(mkdtemp(root.text));
    char options[32];
    snprintf(options, sizeof options, "nr_blocks=%d", SMALL_DISK_PAGES);
    is_small = on_small_disk && may_mount && mount("tmpfs", root.text, "tmpfs", 0, options) == 0;
    if (is_small != on_small_disk) {
        CHECK_OK(rmdir(root.text));
        return false;
    }
    CHECK_OK(mkdir(folder_path("folder").text, 0755));
    return true;
}

void folder_remove(void)
{
    CHECK_OK(rmdir(folder_path("folder").text));
    if (is_small)
        CHECK_OK(umount2(root.text, MNT_DETACH));
    CHECK_OK(rmdir(root.text));
}

struct path folder_path(const char *name)
{
    struct path path;
    const char *const prefix = name[0] == '/' ? "" : root.text;
    const int length = snprintf(path.text, sizeof path.text, "%s/%s", prefix, name + !*prefix);
    CHECK_LE(length, sizeof path.text - 1);
    return path;
}

static void make_file(const char *name, size_t size)
{
    const int fd = open(folder_path(name).text, O_WRONLY | O_CREAT | O_CLOEXEC, CREATION_MODE);
    CHECK_EQ(write(fd, buffers_source(), size), size);
    CHECK_OK(close(fd));
}

void folder_fill(void)
{
    make_file("data", DATA_SIZE);
    make_file("empty", 0);
    CHECK_OK(symlink("data", folder_path("link").text));
    CHECK_OK(symlink("missing", folder_path("dangling").text));
    CHECK_OK(mkfifo(folder_path("fifo").text, CREATION_MODE));
}

static void remove_all(const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK(unlink(folder_path(names[i]).text) == 0 || errno == ENOENT);
}

void folder_empty(void)
{
    remove_all(files, COUNT_OF(files));
    remove_all(others, COUNT_OF(others));
    if (is_small)
        CHECK(SETTLE_UNTIL(folder_free_blocks() == SMALL_DISK_PAGES));
}

/* Of a huge, sparse file it takes the start and the end. */
static uint64_t digest_file(uint64_t digest, int fd)
{
    unsigned char *const bytes = buffers_sink();
    const off_t size = lseek(fd, 0, SEEK_END);
    const off_t starts[] = {0, size > MOST_DIGESTED ? size - MOST_DIGESTED : size};
    digest = digest_bytes(digest, &size, sizeof size);
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        const ssize_t count = pread(fd, bytes, MOST_DIGESTED, starts[i]);
        CHECK_GE(count, 0);
        digest = digest_bytes(digest, bytes, (size_t)count);
    }
    return digest;
}

uint64_t folder_digest(void)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const int fd = open(folder_path(files[i]).text, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            continue;
        digest = digest_file(digest_bytes(digest, files[i], strlen(files[i])), fd);
        CHECK_OK(close(fd));
    }
    return digest;
}

uint64_t folder_free_blocks(void)
{
    struct statfs disk = {0};
    if (is_small)
        CHECK_OK(statfs(root.text, &disk));
    return disk.f_bfree;
}

void folder_leave_space(size_t bytes)
{
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    const int fd = open(folder_path("ballast").text, flags, CREATION_MODE);
    CHECK_GE(fd, 0);
    const off_t excess = (off_t)folder_free_blocks() * sysconf(_SC_PAGESIZE) - (off_t)bytes;
    if (excess > 0)
        CHECK_OK(fallocate(fd, 0, 0, excess));
    CHECK_OK(close(fd));
}

int open_without_waiting(const char *path, int flags)
{
    struct stat status;
    const bool would_wait =
        !(flags & (O_NONBLOCK | O_PATH)) && stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    const int fd = open(path, flags | O_CLOEXEC | (would_wait ? O_NONBLOCK : 0), CREATION_MODE);
    if (fd >= 0 && would_wait)
        CHECK_OK(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK));
    return (int)result_of(fd);
}
