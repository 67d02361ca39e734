#!/usr/bin/env bash
# Run the tests as built by other compilers, with other options, and for AArch64.
#
# usage: ./dev platforms [--turn N | PLATFORM...] [CTEST_ARGUMENT...]
#
#   clang      clang, with warnings as errors
#   lto        the tests optimized together with the library at link time
#   hardened   branch protection, stack protection and fortified source (on x86-64)
#   minimal    without liburing, OpenSSL, c-ares, nghttp2 or zlib
#   aarch64    cross-built with branch protection, under qemu-user (on x86-64)
#
# --turn N runs one platform, and N + 1 the next. Each of a platform's turns takes a third of the
# tests; or for lto, which optimizes the library anew for each test program, an eighth.
#
# qemu-user has no io_uring, and does not show AArch64's weak memory ordering. Stress tests do a fifth
# of their usual work, unless TWILL_TEST_SCALE gives another percentage.
source "$(dirname "$0")/lib.sh"

# Unpacks arm64 libraries under build/. Installing them would add an architecture to the whole system.
fetch_arm64_packages() {
    local target=$ROOT/build/arm64-packages work=$ROOT/build/arm64-download package
    [[ ! -d $target ]] || return 0
    have apt-get || die "unpack cmocka for AArch64 in $target, laid out as Debian has it"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o "Dir::State::Lists=$work/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$work/cache")
    rm -rf "$work"
    mkdir -p "$work/lists/partial" "$work/cache"
    # A source that has no arm64 fails the update, but the download below is what counts.
    "${apt[@]}" update &>/dev/null || true
    (cd "$work" && quietly "${apt[@]}" download libcmocka0 libcmocka-dev liburing2 liburing-dev) ||
        die "no apt source offers arm64 packages; on Ubuntu, add its ports archive"
    for package in "$work"/*.deb; do
        dpkg-deb --extract "$package" "$work/root" || return
    done
    mv "$work/root" "$target" && rm -rf "$work"
}

# One object without the mark, such as the assembly, would turn the protection off for a whole program.
keeps_branch_protection() {
    [[ $(readelf --notes "build/$1/lib/libtwill.a") == *"feature: $2"* ]] && return
    echo "build/$1/lib/libtwill.a is not marked $2" >&2
    return 1
}

test_platform() {
    case $1 in
    clang) need_package_lists clang ;;
    aarch64)
        need_packages g++-aarch64-linux-gnu qemu-user
        fetch_arm64_packages || return
        ;;
    esac
    run_tests "$@" || return
    case $1 in
    clang) scripts/lint/exports.sh build/clang/lib include ;;
    hardened) keeps_branch_protection hardened IBT ;;
    aarch64) keeps_branch_protection aarch64 "BTI, PAC" ;;
    esac
}

known=(clang lto minimal)
[[ $(uname -m) != x86_64 ]] || known+=(hardened aarch64)
platforms=()
if [[ ${1:-} == --turn ]]; then
    [[ ${2:-} =~ ^[0-9]+$ ]] || die "--turn needs a number"
    turn=$((10#$2))
    shift 2
    platforms=("${known[turn % ${#known[@]}]}")
    shares=3
    [[ ${platforms[0]} != lto ]] || shares=8
    export TWILL_TEST_SHARE=$((turn / ${#known[@]} % shares + 1))/$shares
    say "--turn $turn chooses the platform ${platforms[0]}, with share $TWILL_TEST_SHARE of the tests"
fi
while [[ $# -gt 0 && $1 != -* ]]; do
    [[ " ${known[*]} " == *" $1 "* ]] || die "the platforms here are: ${known[*]}"
    platforms+=("$1")
    shift
done
((${#platforms[@]} > 0)) || platforms=("${known[@]}")

need_package_lists build addons test
export TWILL_TEST_SCALE=${TWILL_TEST_SCALE:-20}
for platform in "${platforms[@]}"; do
    step "$platform" test_platform "$platform" "$@"
done
finish_steps
