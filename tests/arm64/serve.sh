#!/bin/bash
# serve.sh FOLDER: runs the jobs that in-guest leaves there, until the file `end` appears.
shopt -s nullglob
mkfifo /run/silence
exec 3<>/run/silence
until [[ -e $1/end ]]; do
    for ready in "$1"/*.ready; do
        job=${ready%.ready}.taken
        mv "$ready" "$job"
        # In the guest's own memory, since the host's folders are slow to write to.
        bash "$job/run" >/run/out 2>/run/err </dev/null 3<&-
        status=$?
        cp /run/out /run/err "$job"
        echo "$status" >"$job/status"
    done
    read -rt 0.3 -u 3 # a sleep that starts no program
done
