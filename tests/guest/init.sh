#!/bin/busybox sh
# The guest's first process: mounts the host's files under a throwaway overlay, and runs the job.
# shellcheck shell=dash
/bin/busybox --install -s /bin
for module in /modules/*.ko; do
    insmod "$module"
done
mkdir /host /foreign /scratch /new
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
lower=/host
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 root /foreign 2>/dev/null && lower=/foreign:/host
mount -t tmpfs tmpfs /scratch
mkdir /scratch/upper /scratch/work
mount -t overlay -o lowerdir=$lower,upperdir=/scratch/upper,workdir=/scratch/work overlay /new
mkdir /new/.job
mount -t 9p -o trans=virtio job /new/.job
read -r output </new/.job/output
[ -z "$output" ] || mount -t 9p -o trans=virtio,msize=512000 output "/new$output"
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t devtmpfs devtmpfs /new/dev
mkdir /new/dev/pts /new/dev/shm
mount -t devpts devpts /new/dev/pts
mount -t tmpfs tmpfs /new/dev/shm
ln -s /proc/self/fd /new/dev/fd
ln -s fd/0 /new/dev/stdin
ln -s fd/1 /new/dev/stdout
ln -s fd/2 /new/dev/stderr
ip link set lo up
cp /bin/busybox /new/.busybox
# shellcheck disable=SC2016
exec switch_root /new /bin/bash -c \
    'bash /.job/run >/.job/out 2>&1 </dev/null; echo $? >/.job/status; sync
     exec -a poweroff /.busybox -f'
