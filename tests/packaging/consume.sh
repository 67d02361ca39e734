#!/usr/bin/env bash
# Builds and runs the README's program outside the checkout, in every way that a user can get twill.
#
# usage: consume.sh BUILD_FOLDER SOURCE_ARCHIVE [DEBIAN_PACKAGE]
source "$(dirname "$0")/../../scripts/lib.sh"

build_folder=$1 archive=$2 deb=${3:-}
need_packages g++ git make man-db
make_scratch
project=$SCRATCH/project
addons=(tls dns http)
server=
installed=

clean_up() {
    [[ -z $server ]] || kill "$server" 2>/dev/null || true
    [[ -z $installed ]] || quietly dpkg --purge "$installed"
    rm -rf "$SCRATCH"
}
trap clean_up EXIT

# An add-on's program takes the address of one of its functions, so that it has to be linked.
write_addon_program() {
    local function
    function=$(nm --dynamic --defined-only "$build_folder/lib/libtwill-$1.so" |
        awk '$2 == "T" { sub(/@.*/, "", $3); name = $3 } END { print name }')
    cat >"$project/$1.c" <<END
#include <twill/$1.h>
static void (*volatile const function)(void) = (void (*)(void))$function;
int main(void) { return !function; }
END
}

write_project() {
    cp -r tests/packaging/consumer "$project"
    awk '/^```/ && inside { exit } inside; /^```c( server)?$/ { inside = 1 }' README.md >"$project/server.c"
    [[ -s $project/server.c ]] || die "README.md has no C program"
    local addon
    for addon in "${addons[@]}"; do
        write_addon_program "$addon"
    done
}

check_echo() {
    local line reply
    coproc SERVER { exec "$1" 127.0.0.1:0; }
    server=$!
    read -rt 60 line <&"${SERVER[0]}" || die "$1 printed nothing"
    [[ $line =~ ^listening\ on\ 127\.0\.0\.1:([1-9][0-9]*)$ ]] || die "$1 printed: $line"
    exec 3<>"/dev/tcp/127.0.0.1/${BASH_REMATCH[1]}"
    echo "over two, under two" >&3
    read -rt 60 reply <&3 || die "$1 did not answer"
    [[ $reply == "over two, under two" ]] || die "$1 answered: $reply"
    exec 3>&-
    kill "$server"
    wait "$server" || true
    server=
}

# check_programs FOLDER WAY
check_programs() {
    local linkage name program actual
    for linkage in shared static; do
        for name in server "${addons[@]}"; do
            program=$1/${name}_$linkage
            actual=static
            [[ $(readelf --dynamic "$program") != *"[libtwill"* ]] || actual=shared
            [[ $actual == "$linkage" ]] || die "$program has $actual linkage"
            if [[ $name == server ]]; then check_echo "$program"; else "$program"; fi
        done
        say "$2, $linkage: passed"
    done
    "$1/interposed" || die "$2: libtwill-libc does not stand in for the C library"
}

# through_cmake WAY CMAKE_ARGUMENT...
through_cmake() {
    local out
    out=$(mktemp -d -p "$SCRATCH")
    quietly cmake -S "$project" -B "$out" -DADDONS="$(IFS=';' && echo "${addons[*]}")" "${@:2}"
    quietly cmake --build "$out" --parallel "$JOBS"
    check_programs "$out" "$1"
}

through_pkg_config() {
    local out name module flags
    out=$(mktemp -d -p "$SCRATCH")
    [[ $(pkg-config --cflags twill) == *-fstack-clash-protection* ]] ||
        die "pkg-config does not ask for stack probes"
    [[ $(pkg-config --libs twill-http) == *-ltwill-tls* ]] ||
        die "pkg-config does not bring libtwill-tls with libtwill-http"
    for name in server "${addons[@]}"; do
        module=twill-$name
        [[ $name != server ]] || module=twill
        read -ra flags < <(pkg-config --cflags --libs "$module")
        quietly cc -Wall -Wextra -Werror "$project/$name.c" "${flags[@]}" -o "$out/${name}_shared"
        read -ra flags < <(pkg-config --static --cflags --libs "$module")
        quietly cc -static "$project/$name.c" "${flags[@]}" -o "$out/${name}_static"
    done
    quietly cc -shared -fPIC "$project/sleeper.c" -o "$out/libsleeper.so"
    read -ra flags < <(pkg-config --cflags --libs twill-libc)
    quietly cc "$project/interposed.c" -Wl,--as-needed "${flags[@]}" "$out/libsleeper.so" -o "$out/interposed"
    LD_LIBRARY_PATH=$library_path check_programs "$out" "$1"
}

check_cxx_header() {
    local flags program
    read -ra flags < <(pkg-config --cflags --libs twill)
    quietly c++ -std=c++17 "$project/lambda.cpp" "${flags[@]}" -o "$SCRATCH/lambda"
    # The header has assembly that names a thread-local, which each kind of link treats differently.
    quietly c++ -std=c++17 -O2 -shared -fPIC "$project/lambda.cpp" "${flags[@]}" -o "$SCRATCH/liblambda.so"
    quietly c++ "$SCRATCH/liblambda.so" "${flags[@]}" -o "$SCRATCH/lambda_shared"
    read -ra flags < <(pkg-config --static --cflags --libs twill)
    [[ $(uname -m) != x86_64 ]] || flags+=(-masm=intel)
    quietly c++ -std=c++17 -O2 -static "$project/lambda.cpp" "${flags[@]}" -o "$SCRATCH/lambda_static"
    for program in lambda lambda_shared lambda_static; do
        LD_LIBRARY_PATH=$library_path "$SCRATCH/$program" || die "the installed twill.hpp fails in $program"
    done
}

check_manual() {
    [[ $(MANPATH=$1/share/man man --where twill_spawn) == */twill_fiber.3 ]] ||
        die "$1 has no manual page for twill_spawn"
}

# use_prefix SOURCE [PREFIX]: with no prefix, everything must be found in the system's own folders.
use_prefix() {
    library_path=
    [[ -z ${2:-} ]] || library_path=$(dirname "$(find "$2" -name libtwill.so)")
    [[ -z ${2:-} ]] || check_manual "$2"
    through_cmake "$1, find_package" -DCMAKE_PREFIX_PATH="${2:-}"
    PKG_CONFIG_PATH=${library_path:+$library_path/pkgconfig} through_pkg_config "$1, pkg-config"
}

use_install() {
    quietly cmake --install "$build_folder" --prefix "$SCRATCH/prefix"
    use_prefix "cmake --install" "$SCRATCH/prefix"
    PKG_CONFIG_PATH=$library_path/pkgconfig check_cxx_header
}

# Leaving out an add-on leaves out those that need it, with all their headers and manual pages.
check_absent_addons() {
    local strays
    quietly cmake -S "$ROOT" -B "$SCRATCH/bare" -DBUILD_TESTING=OFF -DCMAKE_BUILD_TYPE=None \
        -DTWILL_LTO=OFF -DTWILL_WITH_TLS=OFF -DTWILL_WITH_DNS=OFF
    quietly cmake --build "$SCRATCH/bare" --parallel "$JOBS"
    quietly cmake --install "$SCRATCH/bare" --prefix "$SCRATCH/bare-prefix"
    strays=$(find "$SCRATCH/bare-prefix" -printf '%P\n' | grep -E 'tls|dns|http') || return 0
    die "a build without add-ons installs $strays"
}

use_deb() {
    local package
    package=$(dpkg-deb --field "$deb" Package)
    if [[ ${CI:-} == true ]] && ((EUID == 0)) && ! is_installed "$package"; then
        installed=$package
        quietly dpkg --install "$deb"
        use_prefix "installed .deb"
        quietly dpkg --purge "$package"
        installed=
    else
        dpkg-deb --extract "$deb" "$SCRATCH/deb"
        use_prefix "unpacked .deb" "$SCRATCH/deb/usr"
    fi
}

use_git() {
    local git=(git -C "$SCRATCH/twill" -c user.name=test -c user.email=test -c commit.gpgsign=false)
    mkdir "$SCRATCH/twill"
    tar --extract --file="$archive" --strip-components=1 --directory="$SCRATCH/twill"
    "${git[@]}" init --quiet --initial-branch=main
    "${git[@]}" add --all
    "${git[@]}" commit --quiet --message=twill
    through_cmake FetchContent -DTWILL_URL="file://$SCRATCH/twill"
}

write_project
use_install
check_absent_addons
[[ -z $deb ]] || use_deb
use_git
