/*
 * With -fsanitize=thread, gcc turns every memory access into a call. The checker takes those calls
 * in place of ThreadSanitizer's library, which is how it runs C files as they are shipped.
 */
#include <string.h>

#include "checker.h"

#define PLAIN_HOOKS(size)                            \
    void __tsan_read##size(const void *address)      \
    {                                                \
        shadow_access(address, size, false, CALLER); \
    }                                                \
    void __tsan_write##size(const void *address)     \
    {                                                \
        shadow_access(address, size, true, CALLER);  \
    }

#define ACCESS(bits) ((struct atomic_access){address, (bits) / 8, order, CALLER})

#define RMW_HOOK(bits, name, kind)                                                              \
    uint##bits##_t __tsan_atomic##bits##_##name(void *address, uint##bits##_t value, int order) \
    {                                                                                           \
        return (uint##bits##_t)atomics_rmw(ACCESS(bits), kind, value);                          \
    }

#define ATOMIC_HOOKS(bits)                                                               \
    uint##bits##_t __tsan_atomic##bits##_load(void *address, int order)                  \
    {                                                                                    \
        return (uint##bits##_t)atomics_load(ACCESS(bits));                               \
    }                                                                                    \
    void __tsan_atomic##bits##_store(void *address, uint##bits##_t value, int order)     \
    {                                                                                    \
        atomics_store(ACCESS(bits), value);                                              \
    }                                                                                    \
    bool __tsan_atomic##bits##_compare_exchange_strong(                                  \
        void *address, void *expected, uint##bits##_t value, int order, int if_it_fails) \
    {                                                                                    \
        return atomics_cas(ACCESS(bits), expected, value, if_it_fails);                  \
    }                                                                                    \
    RMW_HOOK(bits, exchange, RMW_EXCHANGE)                                               \
    RMW_HOOK(bits, fetch_add, RMW_ADD)                                                   \
    RMW_HOOK(bits, fetch_sub, RMW_SUB)                                                   \
    RMW_HOOK(bits, fetch_and, RMW_AND)                                                   \
    RMW_HOOK(bits, fetch_or, RMW_OR)

PLAIN_HOOKS(1)
PLAIN_HOOKS(2)
PLAIN_HOOKS(4)
PLAIN_HOOKS(8)
PLAIN_HOOKS(16)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

void __tsan_read_range(const void *address, size_t size)
{
    shadow_access(address, size, false, CALLER);
}

void __tsan_write_range(const void *address, size_t size)
{
    shadow_access(address, size, true, CALLER);
}

void __tsan_init(void)
{
}

void __tsan_func_entry(const void *return_address)
{
    (void)return_address;
    regions_enter_frame((uintptr_t)__builtin_dwarf_cfa());
}

void __tsan_func_exit(void)
{
    regions_leave_frame(CALLER);
}

void *model_memcpy(void *to, const void *from, size_t size)
{
    shadow_access(from, size, false, CALLER);
    shadow_access(to, size, true, CALLER);
    return memcpy(to, from, size);
}

void *model_memset(void *to, int byte, size_t size)
{
    shadow_access(to, size, true, CALLER);
    return memset(to, byte, size);
}
