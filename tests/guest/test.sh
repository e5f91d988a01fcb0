#!/bin/bash
# test.sh MARK PYTEST-COMMAND...: runs the tests with that mark on both kernels, side by side.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."

mark=$1
shift

# Emulated, even collecting the other files is slow.
mapfile -t files < <(grep -l "mark\.$mark" tests/system/*.py)

# The guest reads this machine's files as our user, to whom root's own pytest folder is closed.
set -- "$@" "--basetemp=/tmp/memscope-guest-$$"

# Emulated, unpacking the C library's debug file would take as long as the rest of a test.
set -- sh -c 'mount -t tmpfs none /usr/lib/debug 2>/dev/null; exec "$@"' sh "$@"

# The guests are there for their kernels, on which the library alone does not depend.
chosen=(-m "$mark" -k 'not auto and not preload' "${files[@]}")
export GUEST_SECONDS=3600
# The verifier's verdict needs no processors that race.
[[ $mark != verifier ]] || export GUEST_THREADS=single

guests=()
for version in 6.1 6.12; do
    tests/guest/run "$version" env "CI=${CI-}" PATIENCE=10 "$@" "${chosen[@]}" 2>&1 |
        sed "s/^/kernel $version: /" &
    guests+=($!)
done

status=0
for guest in "${guests[@]}"; do
    wait "$guest" || status=1
done
exit "$status"
