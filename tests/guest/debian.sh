# shellcheck shell=bash
# What the scripts here share. They use package lists of their own, so they work on Ubuntu and for
# another CPU, and need no root. DEBIAN_MIRROR overrides the mirror. GUEST_CPU is amd64 or arm64.
PATH=$PATH:/usr/sbin:/sbin
cpu=${GUEST_CPU:-$(dpkg --print-architecture)}
cache=${XDG_CACHE_HOME:-$HOME/.cache}/memscope/$cpu

# repository LABEL: where this machine gets Debian's packages of that label, if it does.
repository() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

# Gets Debian 12's package lists into this folder, and sets `apt` to the options that use them.
read_package_lists() {
    local main=${DEBIAN_MIRROR-} security=
    local key="[arch=$cpu signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"

    [[ $main ]] || main=$(repository Debian) security=$(repository Debian-Security)
    [[ $main ]] || main=$(sed -n 's/^DEF_MIRROR="\(.*\)"$/\1/p' "$(command -v debootstrap)")
    mkdir -p lists/partial archives/partial
    touch status
    cat >sources.list <<END
deb $key $main bookworm main
deb $key ${security:-${main%/}-security} bookworm-security main
END
    apt=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/nonexistent
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::State::Status=$PWD/status" -o "Dir::Cache=$PWD"
        -o "APT::Architecture=$cpu" -o "APT::Architectures=$cpu"
        -o Acquire::Languages=none -o Acquire::Retries=3 -o "APT::Sandbox::User=$(id -un)")
    apt-get "${apt[@]}" -qq update
}

# fetch_once FOLDER MARK FUNCTION: unless FOLDER has the file MARK, runs FUNCTION in an empty folder,
# and keeps what it leaves in `ready` there as FOLDER. Prints FOLDER.
fetch_once() {
    mkdir -p "$cache"
    exec 9>"$1.lock"
    flock 9
    if [[ ! -f $1/$2 ]]; then
        echo "fetching Debian's $cpu packages for $1" >&2
        work=$(mktemp -d "$1.XXXXXX")
        trap 'rm -rf "$work"' EXIT
        cd "$work" || exit
        read_package_lists >&2
        "$3" >&2
        rm -rf "$1"
        mv ready "$1"
    fi
    echo "$1"
}
