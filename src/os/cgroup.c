#include "os/cgroup.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

struct mount {
    const char *root; /* the group that the mount shows at its top */
    const char *point;
    bool is_v2;
};

static bool names_cpu(const char *comma_list)
{
    for (const char *at = comma_list; (at = strstr(at, "cpu")); at += 3) {
        if ((at == comma_list || at[-1] == ',') && (at[3] == ',' || at[3] == '\0'))
            return true;
    }
    return false;
}

/* mountinfo writes a space, tab, newline or backslash as \ooo. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return text;
}

/* "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE SUPER_OPTIONS" */
static bool parse_cpu_mount(char *line, struct mount *out)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += 3;
    for (int skipped = 0; skipped < 3; skipped++)
        (void)strsep(&line, " ");
    char *const root = strsep(&line, " ");
    char *const point = strsep(&line, " ");
    const char *const type = strsep(&tail, " ");
    (void)strsep(&tail, " ");
    const char *const options = strsep(&tail, " \r\n");
    if (!point || !options)
        return false;
    *out = (struct mount){unescape(root), unescape(point), strcmp(type, "cgroup2") == 0};
    return out->is_v2 || (strcmp(type, "cgroup") == 0 && names_cpu(options));
}

/* Reads up to two numbers; one that is missing, such as "max", comes out as 0. */
static void read_numbers(const char *directory, const char *name, long long numbers[2])
{
    numbers[0] = numbers[1] = 0;
    char *path;
    if (asprintf(&path, "%s/%s", directory, name) < 0)
        return;
    FILE *const file = fopen(path, "re");
    free(path);
    if (!file)
        return;
    char text[64];
    if (fgets(text, sizeof text, file)) {
        char *rest;
        numbers[0] = strtoll(text, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    (void)fclose(file);
}

static unsigned limit_of_group(const char *directory, bool is_v2)
{
    long long numbers[2];
    read_numbers(directory, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    const long long quota = numbers[0];
    if (quota <= 0)
        return UINT_MAX;
    if (!is_v2)
        read_numbers(directory, "cpu.cfs_period_us", numbers);
    const long long period = numbers[is_v2 ? 1 : 0];
    return period <= 0 ? UINT_MAX : (unsigned)MIN((quota - 1) / period + 1, UINT_MAX);
}

static unsigned limit_with_ancestors(const struct mount *mount, const char *group)
{
    const size_t hidden = strcmp(mount->root, "/") == 0 ? 0 : strlen(mount->root);
    if (strncmp(group, mount->root, hidden) != 0 || (group[hidden] && group[hidden] != '/'))
        return UINT_MAX;
    char *directory;
    if (asprintf(&directory, "%s%s", mount->point, group + hidden) < 0)
        return UINT_MAX;
    char *const below_top = directory + strlen(mount->point);
    unsigned limit = UINT_MAX;
    for (char *cut = strchr(below_top, '\0'); cut; cut = strrchr(below_top, '/')) {
        *cut = '\0';
        const unsigned here = limit_of_group(directory, mount->is_v2);
        limit = MIN(limit, here);
    }
    free(directory);
    return limit;
}

/* Membership lines are "ID:CONTROLLERS:GROUP", with no controllers for v2. */
static unsigned limit_under_mount(const struct mount *mount, FILE *membership)
{
    unsigned limit = UINT_MAX;
    char *line = NULL;
    size_t room = 0;
    rewind(membership);
    while (limit == UINT_MAX && getline(&line, &room, membership) > 0) {
        char *rest = line;
        (void)strsep(&rest, ":");
        const char *const controllers = strsep(&rest, ":");
        const char *const group = strsep(&rest, "\n");
        if (group && (mount->is_v2 ? *controllers == '\0' : names_cpu(controllers)))
            limit = limit_with_ancestors(mount, group);
    }
    free(line);
    return limit;
}

unsigned cgroup_cpu_limit(const char *membership_file, const char *mounts_file)
{
    const int saved = errno;
    unsigned limit = UINT_MAX;
    FILE *const membership = fopen(membership_file, "re");
    FILE *const mounts = membership ? fopen(mounts_file, "re") : NULL;
    char *line = NULL;
    size_t room = 0;
    while (mounts && getline(&line, &room, mounts) > 0) {
        struct mount mount;
        if (parse_cpu_mount(line, &mount)) {
            const unsigned here = limit_under_mount(&mount, membership);
            limit = MIN(limit, here);
        }
    }
    free(line);
    if (mounts)
        (void)fclose(mounts);
    if (membership)
        (void)fclose(membership);
    errno = saved;
    return limit;
}
