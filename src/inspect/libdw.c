/*
 * libdw's own way to list a process's modules reads /proc/PID/auxv and /proc/PID/mem, which a
 * process that is not dumpable, as after setuid, may not open. So we do part of that work here.
 */
#include "inspect/libdw.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define PROGRAM_LINK "/proc/self/exe"

struct libdw libdw;

static pthread_once_t loading = PTHREAD_ONCE_INIT;
static Dwfl_Callbacks finders;

/* The kernel maps the whole of its file, which ends with the section headers. */
static size_t vdso_size(uintptr_t vdso)
{
    const Elf64_Ehdr *const header = (const Elf64_Ehdr *)vdso;
    return header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
}

static bool is_program(const char *name)
{
    char path[PATH_MAX] = "";
    return readlink(PROGRAM_LINK, path, sizeof path - 1) > 0 && strcmp(path, name) == 0;
}

static int find_elf(Dwfl_Module *module, void **user_data, const char *name, uint64_t base,
                    char **file_name, Elf **elf)
{
    if (base == getauxval(AT_SYSINFO_EHDR)) {
        *elf = libdw.elf_memory((char *)(uintptr_t)base, vdso_size(base));
        return -1;
    }
    /* The link works even if the file has been replaced, or its folder is closed to this user. */
    const int fd = is_program(name) ? open(PROGRAM_LINK, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0)
        return fd;
    return libdw.dwfl_linux_proc_find_elf(module, user_data, name, base, file_name, elf);
}

static void load(void)
{
#define LIBDW_LIST(result, name, ...) {#name, (void *)&libdw.name},
    static const struct {
        const char *name;
        void *pointer;
    } functions[] = {LIBDW_FUNCTIONS(LIBDW_LIST)};
    void *const library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    for (size_t i = 0; i < ARRAY_LENGTH(functions); i++) {
        const void *const function = dlsym(library, functions[i].name);
        if (!function)
            return;
        memcpy(functions[i].pointer, (const void *)&function, sizeof function);
    }
    /* By build id alone: the standard finder may ask a server, and a report must not wait. */
    finders.find_debuginfo = dlsym(library, "dwfl_build_id_find_debuginfo");
    finders.find_elf = find_elf;
}

static bool report_modules(Dwfl *session)
{
    FILE *const maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    const int error = libdw.dwfl_linux_proc_maps_report(session, maps);
    (void)fclose(maps);
    const uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
    if (vdso)
        (void)libdw.dwfl_report_module(session, "[vdso]", vdso, vdso + vdso_size(vdso));
    return !error && libdw.dwfl_report_end(session, NULL, NULL) == 0;
}

Dwfl *libdw_open(void)
{
    pthread_once(&loading, load);
    Dwfl *const session = finders.find_debuginfo ? libdw.dwfl_begin(&finders) : NULL;
    if (session && report_modules(session))
        return session;
    libdw_close(session);
    return NULL;
}

void libdw_close(Dwfl *session)
{
    if (session)
        libdw.dwfl_end(session);
}
