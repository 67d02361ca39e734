#include "debug/libdw.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

struct libdw libdw;

static pthread_once_t loading = PTHREAD_ONCE_INIT;
static struct dwfl_callbacks finders;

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
    finders.find_elf = dlsym(library, "dwfl_linux_proc_find_elf");
}

struct dwfl *libdw_open(void)
{
    pthread_once(&loading, load);
    struct dwfl *const session =
        finders.find_elf && finders.find_debuginfo ? libdw.dwfl_begin(&finders) : NULL;
    if (session && libdw.dwfl_linux_proc_report(session, getpid()) == 0 &&
        libdw.dwfl_report_end(session, NULL, NULL) == 0)
        return session;
    libdw_close(session);
    return NULL;
}

void libdw_close(struct dwfl *session)
{
    if (session)
        libdw.dwfl_end(session);
}
