#!/bin/bash
# [SUITE=trixie] prove.sh [package] [readme]: shows that a new Debian 12 or 13 machine needs
# nothing that we forgot. Each proof gets a minimal root of its own, from this machine's Debian
# mirror. Needs root.
#
#   package   installs a .deb that `./dev package` has built in such a root, and profiles a program
#             with it as a user with no privilege
#   readme    clones HEAD by a URL, and runs `./dev demo` and `./dev test` as a user with sudo
# shellcheck disable=SC2016
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."

work=$(mktemp -d /var/tmp/memscope-prove.XXXXXX)
trap 'rm -rf --one-file-system "$work"' EXIT

bootstrap() {
    local mirror

    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    debootstrap --variant=minbase "${SUITE:-bookworm}" "$work/base" ${mirror:+"$mirror"} >/dev/null
    cp /etc/hosts "$work/base/etc/"
    echo force-unsafe-io >"$work/base/etc/dpkg/dpkg.cfg.d/throwaway"
    apt-config dump | grep -Ei '^Acquire::(Check-|https?::Proxy)' \
        >"$work/base/etc/apt/apt.conf.d/host" || true
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$work/base/usr/sbin/policy-rc.d"
}

# inside ROOT LINES: runs shell lines there, with mounts that end with them.
inside() {
    unshare --mount bash -euc '
        mount --bind "$0" "$0" && cd "$0"
        for folder in proc sys dev; do mount --rbind "/$folder" "$folder"; done
        pivot_root . mnt && umount --lazy /mnt
        exec env -i PATH=/usr/sbin:/usr/bin HOME=/root DEBIAN_FRONTEND=noninteractive \
            bash -euo pipefail -c "$1"' "$@"
}

# with_clone ROOT LINES: runs shell lines there in a clone of HEAD, as a user with sudo.
with_clone() {
    git -c safe.directory="$PWD" bundle create -q "$1/srv/memscope.bundle" HEAD
    echo "$2" >"$1/srv/lines"
    inside "$1" '
        apt-get -qq update
        apt-get -qq install -y --no-install-recommends git sudo >/dev/null
        useradd --create-home user
        echo "user ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/user
        git clone -q --bare /srv/memscope.bundle /srv/memscope.git
        chown -R user /srv/memscope.git
        su --login user -c "git clone -q file:///srv/memscope.git && cd memscope &&
            bash -e /srv/lines"'
}

prove_package() {
    cp -a "$1" "$1.builder"
    with_clone "$1.builder" './dev package'
    cp "$1.builder"/home/user/memscope/build/package/memscope_*.deb "$1/memscope.deb"
    inside "$1" '
        apt-get -qq update
        apt-get -qq install -y --no-install-recommends /memscope.deb >/dev/null
        useradd --create-home user
        for options in "" "--sample-bytes 64K" --scan; do
            su --login user -c "
                memscope record $options --output sort.pb.gz -- sort -o sorted /var/lib/dpkg/status &&
                memscope export folded sort.pb.gz - --metric alloc | grep -c __libc_start_main"
        done
        apt-get -qq purge -y memscope >/dev/null
        test ! -e /usr/share/bcc'
}

prove_readme() {
    with_clone "$1" './dev demo; test -s build/demo.html; CI=true ./dev test'
}

(($#)) || set -- package readme
for proof; do
    [[ $(type -t "prove_$proof") == function ]] || {
        sed -n '2,/^# shellcheck/{/shellcheck/!s/^# \?//p}' tools/package/prove.sh >&2
        exit 2
    }
done
bootstrap
for proof; do
    cp -a "$work/base" "$work/$proof"
    "prove_$proof" "$work/$proof"
    echo "prove.sh: $proof holds"
done
