#!/usr/bin/env bash
# Make a source archive and a Debian package in dist/.
#
# usage: ./dev package [--ci]
#
# --ci goes on to build and run the README's program against them, in every way that a user can. The
# Debian package is then unpacked in a scratch folder; only where CI=true, and as root, is it really
# installed, and then removed.
source "$(dirname "$0")/lib.sh"

[[ $# == 0 || $* == --ci ]] || die "usage: ./dev package [--ci]"
need_package_lists build addons
need_packages dpkg-dev file

version=$(sed -nE 's/^#define TWILL_VERSION_(MAJOR|MINOR|PATCH) //p' include/twill/version.h | paste -sd.)
name=twill-$version
archive=$ROOT/dist/$name.tar.gz
# With one date on every file, the same source gives the same archive.
date=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || stat -c %Y CMakeLists.txt)}
export SOURCE_DATE_EPOCH=$date
umask 022
make_scratch
mkdir -p dist

project_files | tar --create --null --verbatim-files-from --files-from=- --transform="s,^,$name/,S" \
    --owner=0 --group=0 --numeric-owner --mode=u+w,go=u-w --mtime="@$date" | gzip -9n >"$archive"
say "Made dist/${archive##*/}"

# Building from the archive shows that it is complete.
tar --extract --file="$archive" --directory="$SCRATCH"
quietly cmake -S "$SCRATCH/$name" -B "$SCRATCH/build" -G Ninja --preset release \
    -DCMAKE_INSTALL_PREFIX=/usr -DTWILL_WITH_TLS=ON -DTWILL_WITH_DNS=ON -DTWILL_WITH_HTTP=ON \
    -DCMAKE_C_FLAGS="-ffile-prefix-map=$SCRATCH=."
quietly cmake --build "$SCRATCH/build" --parallel "$JOBS"
scripts/lint/exports.sh "$SCRATCH/build/lib"

packages=("$archive")
if have dpkg-shlibdeps; then
    quietly cpack --config "$SCRATCH/build/CPackConfig.cmake" -B "$SCRATCH/deb"
    deb=$(basename "$SCRATCH"/deb/*.deb)
    cp "$SCRATCH/deb/$deb" dist/
    packages+=("$ROOT/dist/$deb")
    say "Made dist/$deb"
else
    say "Made no Debian package, since dpkg-shlibdeps is missing"
fi

if (($# > 0)); then
    tests/packaging/consume.sh "$SCRATCH/build" "${packages[@]}"
fi
