/*
 * The part of elfutils' libdw that twill uses. It is loaded at first need, and declared here from
 * its stable ABI, so that neither building nor running requires it. tests/inspect/libdw_test.c
 * checks these declarations against libdw's own.
 */
#ifndef TWILL_INSPECT_LIBDW_H
#define TWILL_INSPECT_LIBDW_H

#include <elf.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/compiler.h"

typedef struct Dwfl Dwfl;
typedef struct Dwfl_Module Dwfl_Module;
typedef struct Dwfl_Thread Dwfl_Thread;
typedef struct Dwfl_Frame Dwfl_Frame;
typedef struct Dwarf_CFI_s Dwarf_CFI;
typedef struct Dwarf_Frame_s Dwarf_Frame;
typedef struct Dwarf_Files_s Dwarf_Files;
typedef struct Dwarf_Line_s Dwarf_Line;
typedef struct Elf Elf;

typedef struct {
    void *opaque[4];
} Dwarf_Die;

typedef struct {
    void *opaque[3];
} Dwarf_Attribute;

typedef struct {
    /* Returns a descriptor of the module's file, or -1 with or without an image in *elf. */
    int (*find_elf)(Dwfl_Module *, void **user_data, const char *name, uint64_t base,
                    char **file_name, Elf **elf);
    void *find_debuginfo;
    void *section_address;
    char **debuginfo_path;
} Dwfl_Callbacks;

typedef struct {
    pid_t (*next_thread)(Dwfl *, void *arg, void **thread_arg);
    void *get_thread;
    bool (*memory_read)(Dwfl *, uint64_t address, uint64_t *word, void *arg);
    bool (*set_initial_registers)(Dwfl_Thread *, void *thread_arg);
    void *detach;
    void *thread_detach;
} Dwfl_Thread_Callbacks;

enum {
    DW_TAG_class_type = 0x02,
    DW_TAG_lexical_block = 0x0b,
    DW_TAG_structure_type = 0x13,
    DW_TAG_inlined_subroutine = 0x1d,
    DW_TAG_subprogram = 0x2e,
    DW_TAG_namespace = 0x39
};
enum { DW_AT_call_file = 0x58, DW_AT_call_line = 0x59 };

#define LIBDW_FUNCTIONS(F)                                                                    \
    F(Dwfl *, dwfl_begin, const Dwfl_Callbacks *)                                             \
    F(void, dwfl_end, Dwfl *)                                                                 \
    F(int, dwfl_linux_proc_maps_report, Dwfl *, FILE *)                                       \
    F(int, dwfl_linux_proc_find_elf, Dwfl_Module *, void **, const char *, uint64_t, char **, \
      Elf **)                                                                                 \
    F(Dwfl_Module *, dwfl_report_module, Dwfl *, const char *, uint64_t, uint64_t)            \
    F(Elf *, elf_memory, char *, size_t)                                                      \
    F(int, dwfl_report_end, Dwfl *,                                                           \
      int (*)(Dwfl_Module *, void *, const char *, uint64_t, void *), void *)                 \
    F(bool, dwfl_attach_state, Dwfl *, Elf *, pid_t, const Dwfl_Thread_Callbacks *, void *)   \
    F(int, dwfl_getthread_frames, Dwfl *, pid_t, int (*)(Dwfl_Frame *, void *), void *)       \
    F(bool, dwfl_thread_state_registers, Dwfl_Thread *, int, unsigned, const uint64_t *)      \
    F(void, dwfl_thread_state_register_pc, Dwfl_Thread *, uint64_t)                           \
    F(bool, dwfl_frame_pc, Dwfl_Frame *, uint64_t *, bool *)                                  \
    F(Dwfl_Module *, dwfl_addrmodule, Dwfl *, uint64_t)                                       \
    F(const char *, dwfl_module_addrinfo, Dwfl_Module *, uint64_t, uint64_t *, Elf64_Sym *,   \
      uint32_t *, Elf **, uint64_t *)                                                         \
    F(Dwarf_CFI *, dwfl_module_eh_cfi, Dwfl_Module *, uint64_t *)                             \
    F(Dwarf_CFI *, dwfl_module_dwarf_cfi, Dwfl_Module *, uint64_t *)                          \
    F(int, dwarf_cfi_addrframe, Dwarf_CFI *, uint64_t, Dwarf_Frame **)                        \
    F(Dwarf_Die *, dwfl_module_nextcu, Dwfl_Module *, Dwarf_Die *, uint64_t *)                \
    F(int, dwarf_haspc, Dwarf_Die *, uint64_t)                                                \
    F(int, dwarf_child, Dwarf_Die *, Dwarf_Die *)                                             \
    F(int, dwarf_siblingof, Dwarf_Die *, Dwarf_Die *)                                         \
    F(int, dwarf_tag, Dwarf_Die *)                                                            \
    F(const char *, dwarf_diename, Dwarf_Die *)                                               \
    F(Dwarf_Attribute *, dwarf_attr, Dwarf_Die *, unsigned, Dwarf_Attribute *)                \
    F(int, dwarf_formudata, Dwarf_Attribute *, uint64_t *)                                    \
    F(int, dwarf_getsrcfiles, Dwarf_Die *, Dwarf_Files **, size_t *)                          \
    F(const char *, dwarf_filesrc, Dwarf_Files *, size_t, uint64_t *, uint64_t *)             \
    F(Dwarf_Line *, dwarf_getsrc_die, Dwarf_Die *, uint64_t)                                  \
    F(int, dwarf_lineno, Dwarf_Line *, int *)                                                 \
    F(const char *, dwarf_linesrc, Dwarf_Line *, uint64_t *, uint64_t *)

#define LIBDW_DECLARE(result, name, ...) result (*(name))(__VA_ARGS__);
struct libdw {
    LIBDW_FUNCTIONS(LIBDW_DECLARE)
};

/* For use once libdw_open has given a session. */
extern struct libdw libdw;

/* A session on this process's modules, for one thread; NULL without the library. */
Dwfl *libdw_open(void);
/* NULL is ignored. */
void libdw_close(Dwfl *session);

#endif
