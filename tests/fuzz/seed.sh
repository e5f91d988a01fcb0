#!/bin/bash
# Writes the fuzzers' first inputs into build/fuzz/corpus. Needs root, to take real profiles.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."
corpus=build/fuzz/corpus
mkdir -p $corpus/{commands,elf,heap,profiles,rings,suppressions}

cp tools/demo/*.memscope tools/examples/* $corpus/commands/
# Each command and each option on a line of its own, since a mutation seldom spells one.
for command in $(build/tools/memscope -e help | sed -nE 's/^  ([a-z]+) .*/\1/p' | sort -u); do
    build/tools/memscope -e "help $command" |
        sed -nE "s/^ +($command\b.*)/\1/p; s/^ +(--[a-z-]+).*/$command \1 1/p" |
        split -l 1 - "$corpus/commands/$command-"
done

printf '# ours\r\nleak:^main$\nleak:std::*<char>\nrace:other\nleak:a*a*b\n' \
    >$corpus/suppressions/seed

# Seven words for the first ring: a thread's record, and the end of a resize.
printf '%b' '\0\7\0\1' '\1\0\0\0\0\0\0\0' 'its time' 'tid\0\0\0\0\0' 'sixteen  letters' \
    '\6\0\0\0\0\0\0\0' 'its time' >$corpus/rings/seed

for level in 0 2; do
    gcc -O$level -fPIC -shared -nostdlib -fno-builtin -Wl,-z,noseparate-code,-z,norelro \
        tests/fuzz/targets/allocator.c -o $corpus/elf/O$level
done

# heap_fuzz runs this, and its input says how to damage a copy of the heap.
gcc -O2 -pthread -D_GNU_SOURCE -fno-builtin tests/system/targets/owners.c -o build/fuzz/owners
head -c 49 /dev/zero >$corpus/heap/glibc
printf '\x01%048d' 0 >$corpus/heap/jemalloc

# profile NAME OPTION...: unpacked, so that a mutation does not just break the compression.
profile() {
    build/tools/memscope "${@:2}" -e 'start --pointers' -e run -e wait -e stop -e 'save -' \
        -- env -u PATH sleep 0 | gunzip >"$corpus/profiles/$1"
    # Unless a record of ours comes first, it is read as another tool's pprof file.
    printf '\x48\x01' | cat - "$corpus/profiles/$1" >"$corpus/profiles/$1-pprof"
}
profile heap -z 100
profile kernel --kernel -z 4096
