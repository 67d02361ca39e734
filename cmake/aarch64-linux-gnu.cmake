# A toolchain file for Debian's AArch64 cross compiler, with the tests run under qemu-user.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)

# TWILL_SYSROOT is a folder of unpacked arm64 packages, such as `./dev platforms` makes.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TWILL_SYSROOT)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${TWILL_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${TWILL_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
