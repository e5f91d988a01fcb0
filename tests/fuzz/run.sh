#!/bin/bash
# run.sh [SECONDS [NAME...]]: runs each fuzzer. An input that fails is left in build/fuzz/found,
# and `build/fuzz/tests/fuzz/NAME_fuzz FILE` replays it.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../../build/fuzz"

seconds=${1-60}
names=("${@:2}")
((${#names[@]})) || mapfile -t names < <(ls corpus)
mkdir -p found

status=0
for name in "${names[@]}"; do
    if "tests/fuzz/${name}_fuzz" -max_total_time="$seconds" -timeout=10 -max_len=100000 \
        -artifact_prefix="found/$name-" "corpus/$name" 2>"$name.log"; then
        echo "$name: $(tail -n 1 "$name.log")"
    else
        tail -n 60 "$name.log"
        status=1
    fi
done
exit "$status"
