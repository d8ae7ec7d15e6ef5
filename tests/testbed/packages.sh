# shellcheck shell=bash disable=SC2034,SC2154
# The Debian packages that each job needs, and how they get onto the machine.

build_packages=(
    cmake g++ ninja-build pkgconf curl ca-certificates
    libboost-dev libcli11-dev libcpuid-dev libdeflate-dev libelf-dev libfmt-dev libhwloc-dev
    libkainjow-mustache-dev liblz4-dev libslurm-dev libssl-dev libtomlplusplus-dev libzip-dev
    libzstd-dev libzydis-dev nlohmann-json3-dev
)
packaging_packages=(dpkg-dev file libbz2-dev rpm xz-utils)
demo_packages=(iproute2 libgcrypt20 liblz4-1 libmunge2 libreadline8 lmod slurm-wlm-basic-plugins)
lint_packages=(clang-format clang-tidy flake8 mypy)
test_packages=(
    bash-completion catch2 clang git groff-base librapidcheck-dev lua-check make
    mariadb-server-core patch python3-pytest shellcheck slurm-wlm-mysql-plugin strace unzip
    bindfs tinyproxy-bin
)
slow_test_packages=(
    libabsl-dev libcpuinfo-dev libeigen3-dev libfarmhash-dev libgemmlowp-dev libneon-2-sse-dev
    buildah g++-aarch64-linux-gnu libdb5.3 libpthreadpool-dev libtirpc3 mmdebstrap xz-utils
    chromium-headless-shell fonts-dejavu-core
)
bench_packages=(binutils hwloc-nox libtcmalloc-minimal4 python3 strace time)
# These are unpacked into the cache and not installed: installing them would enable Slurm's and
# MUNGE's services, and register qemu with the machine's binfmt_misc.
unpacked_packages=(munge qemu-user-static slurm-client slurmctld slurmd slurmdbd)

die() {
    printf 'bootstrap: %s\n' "$@" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo. Have this run as root, then try again:" "  $*"
    fi
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local said
    said=$("$@" 2>&1) || {
        echo "$said" | tail -n 40 >&2
        return 1
    }
}

installed_version() {
    dpkg-query --show --showformat '${db:Status-Status} ${Version}\n' "$1" 2>/dev/null |
        awk '$1 == "installed" { print $2; exit }' || true
}

install_packages() {
    local missing=() package
    if ! command -v apt-get >/dev/null; then
        echo "This system has no apt-get. It needs its own equivalents of: $*"
        return
    fi
    for package; do
        [[ -n $(installed_version "$package") ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing with apt-get: ${missing[*]}"
    # A broken apt source may not matter. If it does, the installation fails.
    quietly as_root apt-get update || true
    quietly as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install --yes --no-install-recommends "${missing[@]}" || die "apt-get failed"
}

unpack_testbed_programs() {
    local slurm wanted=() package work emulated='x86_64\|aarch64'
    command -v apt-get >/dev/null || return 0
    # Slurm's programs only work with the plug-ins of their own version.
    slurm=$(installed_version slurm-wlm-basic-plugins)
    [[ $(cat "$testbed_programs/.slurm" 2>/dev/null) != "$slurm ${unpacked_packages[*]} $emulated" ]] ||
        return 0
    for package in "${unpacked_packages[@]}"; do
        if [[ $package == slurm* ]]; then wanted+=("$package=$slurm"); else wanted+=("$package"); fi
    done
    # A new system has no package lists yet.
    apt-cache show qemu-user &>/dev/null || quietly as_root apt-get update || true
    # From Debian 13 the static programs are in qemu-user, and 14 has no qemu-user-static.
    if apt-cache show qemu-user | grep '^Replaces:.*qemu-user-static' >/dev/null; then
        wanted=("${wanted[@]%-static}")
    fi
    echo "Unpacking into $testbed_programs: ${unpacked_packages[*]}"
    work=$testbed_programs.new
    rm -rf "$work"
    mkdir -p "$work"
    if ! env -C "$work" apt-get download "${wanted[@]}" >/dev/null 2>&1; then
        quietly as_root apt-get update || true
        quietly env -C "$work" apt-get download "${wanted[@]}" ||
            die "apt-get has no Slurm $slurm. Upgrade slurm-wlm-basic-plugins, and try again."
    fi
    for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$work"; done
    rm "$work"/*.deb
    find "$work/usr/bin" -name 'qemu-*' ! -regex ".*/qemu-\($emulated\)\(-static\)?" -delete
    for package in x86_64 aarch64; do
        [[ -e $work/usr/bin/qemu-$package-static ]] || ln -s "qemu-$package" "$work/usr/bin/qemu-$package-static"
    done
    echo "$slurm ${unpacked_packages[*]} $emulated" >"$work/.slurm"
    rm -rf "$testbed_programs"
    mv "$work" "$testbed_programs"
}

# make_debian_root DIRECTORY SUITE PACKAGE...: a small system, from the mirror that apt uses here.
# It trusts an old index of that mirror only if this machine's apt is set to.
make_debian_root() {
    local mirror
    [[ $(cat "$1/.packages" 2>/dev/null) != "${*:2}" ]] || return 0
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    echo "Making a Debian $2 in $1"
    rm -rf --one-file-system "$1"
    mkdir -p "$1"
    quietly unshare --mount mmdebstrap --mode=root --variant=apt --skip=output/dev \
        --aptopt="$(apt-config dump Acquire::Check-Valid-Until)" \
        --dpkgopt=force-unsafe-io --include="${*:3}" "$2" "$1" "$mirror"
    echo "${*:2}" >"$1/.packages"
}
