#!/bin/bash
# Stands in for the compiler or binary tool that it is named after, and works for arm64.
# The links to it are in bin. GUEST_ROOT is the folder of Debian's arm64 packages.
tool=${0##*/}
PATH=${PATH//${0%/*}:/}
libraries=$GUEST_ROOT/usr/lib/aarch64-linux-gnu
musl=aarch64-linux-musl

case $tool in
gcc | g++)
    exec "aarch64-linux-gnu-$tool" "--sysroot=$GUEST_ROOT" "-B$libraries" "$@"
    ;;
musl-gcc)
    specs=$(mktemp)
    trap 'rm "$specs"' EXIT
    sed "s|/usr/[a-z]*/$musl|$GUEST_ROOT&|g" "$GUEST_ROOT/usr/lib/$musl/musl-gcc.specs" >"$specs"
    aarch64-linux-gnu-gcc "$@" -specs "$specs"
    ;;
clang | clang++)
    exec "$tool" --target=aarch64-linux-gnu "$@"
    ;;
rustc)
    exec /usr/bin/rustc --target=aarch64-unknown-linux-gnu "--sysroot=$GUEST_ROOT/usr" \
        "-Clinker=${0%/*}/gcc" "$@"
    ;;
*)
    exec "aarch64-linux-gnu-$tool" "$@"
    ;;
esac
