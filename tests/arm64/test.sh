#!/bin/bash
# test.sh PYTEST-COMMAND...: runs the chosen system tests on Debian's arm64 kernel, in QEMU. pytest
# and the compilers run here, and only memscope and its targets in the guest.
# GUEST_ROOT is the folder of Debian's arm64 packages. GUEST_VERSION is the kernel, as for
# tests/guest/fetch (default: 6.1).
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."

export GUEST_CPU=arm64 GUEST_SECONDS=3600 GUEST_TOOL=$PWD/build/arm64/tools/memscope
export GUEST_OUTPUT=$PWD/build/arm64/guest GUEST_PID
export GUEST_PAGE=4096
[[ ${GUEST_VERSION-} != *-16k ]] || GUEST_PAGE=16384
rm -rf "$GUEST_OUTPUT"
mkdir "$GUEST_OUTPUT"
tests/guest/run "${GUEST_VERSION:-6.1}" tests/arm64/serve.sh "$GUEST_OUTPUT" &
GUEST_PID=$!
trap 'touch "$GUEST_OUTPUT/end"; wait' EXIT

PATH=$PWD/tests/arm64/bin:$PATH PYTHONPATH=tests/system PATIENCE=30 \
    MEMSCOPE=$PWD/tests/arm64/memscope BUILT_TARGETS=$GUEST_OUTPUT/targets \
    "$@" "--basetemp=$GUEST_OUTPUT/tests" tests/arm64
