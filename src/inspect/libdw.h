/*
 * The part of elfutils' libdw that twill uses. It is loaded at first need, and declared here from
 * its stable ABI, so that neither building nor running requires it.
 */
#ifndef TWILL_INSPECT_LIBDW_H
#define TWILL_INSPECT_LIBDW_H

#include <stdio.h>
#include <sys/types.h>

#include "base/compiler.h"

struct dwfl;
struct dwfl_module;
struct dwfl_thread;
struct dwfl_frame;
struct dwarf_files;
struct dwarf_line;
struct elf;

struct dwarf_die {
    void *opaque[4];
};

struct dwarf_attribute {
    void *opaque[3];
};

/* Returns a descriptor of the module's file, or -1 with or without an image in *elf. */
typedef int dwfl_find_elf(struct dwfl_module *, void **user_data, const char *name, uint64_t base,
                          char **file_name, struct elf **elf);

struct dwfl_callbacks {
    dwfl_find_elf *find_elf;
    void *find_debuginfo;
    void *section_address;
    char **debuginfo_path;
};

struct dwfl_thread_callbacks {
    pid_t (*next_thread)(struct dwfl *, void *arg, void **thread_arg);
    bool (*get_thread)(struct dwfl *, pid_t, void *arg, void **thread_arg);
    bool (*memory_read)(struct dwfl *, uint64_t address, uint64_t *word, void *arg);
    bool (*set_initial_registers)(struct dwfl_thread *, void *thread_arg);
    void *detach;
    void *thread_detach;
};

enum { DWARF_TAG_INLINED = 0x1d, DWARF_TAG_SUBPROGRAM = 0x2e };
enum { DWARF_AT_CALL_FILE = 0x58, DWARF_AT_CALL_LINE = 0x59 };

#define LIBDW_FUNCTIONS(F)                                                                         \
    F(struct dwfl *, dwfl_begin, const struct dwfl_callbacks *)                                    \
    F(void, dwfl_end, struct dwfl *)                                                               \
    F(int, dwfl_linux_proc_maps_report, struct dwfl *, FILE *)                                     \
    F(int, dwfl_linux_proc_find_elf, struct dwfl_module *, void **, const char *, uint64_t,        \
      char **, struct elf **)                                                                      \
    F(struct dwfl_module *, dwfl_report_module, struct dwfl *, const char *, uint64_t, uint64_t)   \
    F(struct elf *, elf_memory, char *, size_t)                                                    \
    F(int, dwfl_report_end, struct dwfl *, void *, void *)                                         \
    F(bool, dwfl_attach_state, struct dwfl *, void *, pid_t, const struct dwfl_thread_callbacks *, \
      void *)                                                                                      \
    F(int, dwfl_getthread_frames, struct dwfl *, pid_t, int (*)(struct dwfl_frame *, void *),      \
      void *)                                                                                      \
    F(bool, dwfl_thread_state_registers, struct dwfl_thread *, int, unsigned, const uint64_t *)    \
    F(void, dwfl_thread_state_register_pc, struct dwfl_thread *, uint64_t)                         \
    F(bool, dwfl_frame_pc, struct dwfl_frame *, uint64_t *, bool *)                                \
    F(struct dwfl_module *, dwfl_addrmodule, struct dwfl *, uint64_t)                              \
    F(const char *, dwfl_module_addrinfo, struct dwfl_module *, uint64_t, uint64_t *, void *,      \
      void *, void *, void *)                                                                      \
    F(struct dwarf_die *, dwfl_module_nextcu, struct dwfl_module *, struct dwarf_die *,            \
      uint64_t *)                                                                                  \
    F(int, dwarf_haspc, struct dwarf_die *, uint64_t)                                              \
    F(int, dwarf_child, struct dwarf_die *, struct dwarf_die *)                                    \
    F(int, dwarf_siblingof, struct dwarf_die *, struct dwarf_die *)                                \
    F(int, dwarf_tag, struct dwarf_die *)                                                          \
    F(const char *, dwarf_diename, struct dwarf_die *)                                             \
    F(struct dwarf_attribute *, dwarf_attr, struct dwarf_die *, unsigned,                          \
      struct dwarf_attribute *)                                                                    \
    F(int, dwarf_formudata, struct dwarf_attribute *, uint64_t *)                                  \
    F(int, dwarf_getsrcfiles, struct dwarf_die *, struct dwarf_files **, size_t *)                 \
    F(const char *, dwarf_filesrc, struct dwarf_files *, size_t, void *, void *)                   \
    F(struct dwarf_line *, dwarf_getsrc_die, struct dwarf_die *, uint64_t)                         \
    F(int, dwarf_lineno, struct dwarf_line *, int *)                                               \
    F(const char *, dwarf_linesrc, struct dwarf_line *, void *, void *)

#define LIBDW_DECLARE(result, name, ...) result (*(name))(__VA_ARGS__);
struct libdw {
    LIBDW_FUNCTIONS(LIBDW_DECLARE)
};

/* For use once libdw_open has given a session. */
extern struct libdw libdw;

/* A session on this process's modules, for one thread; NULL without the library. */
struct dwfl *libdw_open(void);
/* NULL is ignored. */
void libdw_close(struct dwfl *session);

#endif
