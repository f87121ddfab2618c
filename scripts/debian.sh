# shellcheck shell=bash
# For the scripts that test on other systems, which source this from the top of the checkout:
# packages of any release and architecture, and a root of Debian 13, or of the release in $SUITE.

# Roots, and the builds and kernels in them, are kept here between runs. Delete it to start afresh.
cache=${AUXC2C_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/auxc2c-tests}
suite=${SUITE:-trixie}
root=$cache/root-$suite
# shellcheck disable=SC2034 # for those scripts
installed_release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends --no-remove "$@"
}

# Prints the address of the Debian archive that this machine's apt uses.
debian_mirror() {
    local mirror=${DEBIAN_MIRROR:-}
    # shellcheck disable=SC2016 # apt expands it
    [[ $mirror ]] || mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    if [[ ! $mirror ]]; then
        echo "apt knows no Debian archive: run apt-get update, or set DEBIAN_MIRROR." >&2
        return 1
    fi
    echo "$mirror"
}

# Runs apt-get or apt-cache on the release of choose_release(), as if nothing were installed.
other_apt() {
    "$1" -o Dir::Etc::SourceList="$scratch/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$scratch/lists" -o Dir::State::status=/dev/null \
        -o Dir::State::extended_states="$scratch/states" -o Debug::NoLocking=1 \
        -o Dir::Cache="$scratch" -o APT::Architecture="$arch" -o APT::Architectures="$arch" \
        -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

# choose_release RELEASE ARCH: starts afresh in $scratch.
choose_release() {
    local mirror keys=/usr/share/keyrings/debian-archive-keyring.gpg
    mirror=$(debian_mirror)
    scratch=$cache/scratch arch=$2
    rm -rf "$scratch"
    mkdir -p "$scratch"/{lists,archives}/partial
    echo "deb [signed-by=$keys] $mirror $1 main" >"$scratch/sources.list"
    other_apt apt-get update -qq
}

# Unpacks what was downloaded to $scratch/archives into $scratch/files.
unpack_packages() {
    local package
    for package in "$scratch"/archives/*.deb; do dpkg -x "$package" "$scratch/files"; done
}

# Makes the root unless it is there, holds it until the script ends, and copies the checkout in.
# Needs root or sudo.
prepare_root() {
    local mirror
    install_packages mmdebstrap debian-archive-keyring rsync
    mkdir -p "$cache"
    exec 9>"$root.lock"
    flock 9
    if [[ ! -d $root ]]; then
        mirror=$(debian_mirror)
        apt-config dump Acquire::http Acquire::https Acquire::Check-Valid-Until >"$root.conf"
        as_root rm -rf --one-file-system "$root.new"
        as_root unshare --mount mmdebstrap --mode=root --variant=apt --aptopt="$root.conf" \
            --include=mount,ccache,ninja-build "$suite" "$root.new" "$mirror"
        as_root mv "$root.new" "$root"
    fi
    # By content, so that only what changed is built again, whichever checkout ran last.
    as_root rsync --recursive --links --perms --checksum --delete --exclude=/.git \
        --exclude='/build*' ./ "$root/checkout"
    as_root cp /etc/resolv.conf /etc/hosts "$root/etc"
}

# Not chroot: the kernel refuses a user namespace to a process inside one.
enter_root() {
    local root=$1 shared=$2 folder
    shift 2
    mount --bind "$root" "$root"
    mkdir -p "$root"/mnt/{host,shared}
    for folder in proc sys dev; do mount --rbind "/$folder" "$root/$folder"; done
    if [[ -d $shared ]]; then
        mount --bind --read-only "$shared" "$root/mnt/shared"
    else
        rmdir "$root/mnt/shared"
    fi
    cd "$root" || return
    pivot_root . mnt/host
    exec env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin AUXC2C_SHARED=/mnt/shared \
        CMAKE_GENERATOR=Ninja CMAKE_C_COMPILER_LAUNCHER=ccache \
        bash -euc 'umount --lazy /mnt/host; cd /checkout; exec "$@"' - "$@"
}

# Runs a command in that copy. The mounts are in a namespace of its own, and go however it ends.
in_root() {
    as_root unshare --mount bash -euc "$(declare -f enter_root); enter_root \"\$@\"" - \
        "$root" "${AUXC2C_SHARED:-../shared}" "$@"
}
