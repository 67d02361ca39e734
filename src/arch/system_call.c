#include "arch/system_call.h"

#include "base/compiler.h"

#if defined(__x86_64__)

#include <cpuid.h>

#define AMD_FEATURES_LEAF 0x80000021U
#define SRSO_NO (1U << 29)
#define SRSO_USER_KERNEL_NO (1U << 30)

bool system_call_overwrites_predictor;

/*
 * Linux lists the families 0x17 to 0x1a: Zen 1 to 5, and Hygon. No other maker uses those numbers.
 * CPUID cannot fail, as a look in /sys can. But it does not show a mitigation that was turned off
 * at boot, and the overwriting is then wasted.
 */
bool cpu_gets_safe_ret(uint32_t signature, uint32_t amd_features)
{
    const uint32_t base_family = signature >> 8 & 0xf;
    const uint32_t family = base_family + (base_family == 0xf ? signature >> 20 & 0xff : 0);
    return family >= 0x17 && family <= 0x1a && !(amd_features & (SRSO_NO | SRSO_USER_KERNEL_NO));
}

static uint32_t cpuid_eax(uint32_t leaf)
{
    unsigned eax = 0;
    unsigned unused;
    return __get_cpuid(leaf, &eax, &unused, &unused, &unused) ? eax : 0;
}

__attribute__((constructor)) static void examine_cpu(void)
{
    const uint32_t signature = cpuid_eax(1);
    /* In a virtual machine each CPUID traps, so only the listed families ask for the features. */
    system_call_overwrites_predictor = cpu_gets_safe_ret(signature, 0) &&
                                       cpu_gets_safe_ret(signature, cpuid_eax(AMD_FEATURES_LEAF));
}

/* How many frames the caller can return through before it meets the kernel's entries again. */
enum { HARMLESS_RETURNS = 16 };

/*
 * Each call leaves a prediction that leads to a loop, from which the predictor cannot run on. The
 * word that the calls overwrite is in the red zone, so it is put back. Asking for the frame's
 * address makes unwinders go by rbp, which leaves rsp free to move. Like the context switch, this
 * rules out shadow stacks.
 */
static ALWAYS_INLINE void overwrite_return_predictions(void)
{
    __asm__ volatile("mov -8(%%rsp), %%r11\n"
                     ".rept %c[count]\n"
                     "call 2f\n"
                     "1: jmp 1b\n"
                     "2: pop %%rcx\n"
                     ".endr\n"
                     "mov %%r11, -8(%%rsp)"
                     :
                     : [count] "i"(HARMLESS_RETURNS), "r"(__builtin_frame_address(0))
                     : "rcx", "r11", "memory");
}

HOT NOINLINE long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    if (system_call_overwrites_predictor)
        overwrite_return_predictions();
    return number;
}

#else

/* Out of line even under LTO, since the kernel discards a caller's SVE registers. */
HOT NOINLINE long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

#endif
