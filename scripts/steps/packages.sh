# shellcheck shell=bash
# The system's packages, through its own package manager.

# From os-release, not from the programs that are present: Fedora's mmdebstrap brings apt-get.
find_family() {
    local name
    # shellcheck disable=SC1091,SC2013
    for name in $(. /etc/os-release 2> /dev/null && echo "${ID:-} ${ID_LIKE:-}"); do
        case $name in
        debian | ubuntu) echo debian && return ;;
        rhel | centos) echo rhel && return ;;
        fedora | arch) echo "$name" && return ;;
        esac
    done
}
family=$(find_family)

is_installed() {
    case $family in
    debian) grep -qx installed <<< "$(dpkg-query -W -f '${db:Status-Status}\n' "$1")" ;;
    fedora | rhel) rpm --query --whatprovides "$1" ;;
    arch) pacman --deptest "$1" ;;
    esac > /dev/null 2>&1
}

install_packages() {
    local list file package missing=() install
    local fix="mend what it reported, and run this again"
    for list in "$@"; do
        file=scripts/packages/$list.$family.txt
        if [ "$family" = debian ]; then file=scripts/packages/$list.txt; fi
        if [ -f "$file" ]; then
            while read -r package; do
                is_installed "$package" || missing+=("$package")
            done < <(sed '/^#/d; /^$/d' "$file")
        elif [ ! -d .venv ]; then
            echo "scripts/packages/$list.txt has no version for this distribution, so its" \
                "packages are not installed. ptilab doctor names the programs that the lab lacks."
        fi
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    case $family in
    debian) install=(apt-get install -y --no-install-recommends) ;;
    fedora) install=(dnf install -y) ;;
    rhel)
        install=(dnf install -y)
        fix="turn on the repositories CRB (for libvirt-devel) and EPEL (for dpkg), and run this again"
        ;;
    arch)
        install=(pacman -S --needed --noconfirm)
        fix="bring the system up to date with pacman -Syu, and run this again"
        ;;
    esac
    echo "This needs root, to install packages with ${install[0]}:"
    echo "${missing[*]}" | fold -sw 76 | sed 's/^/    /'
    may_be_root || fail "there is no sudo" "as root: ${install[*]} ${missing[*]}"
    local quietly=("${install[@]}")
    if [ "$family" = debian ]; then
        local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
        as_root "${apt[@]}" update || echo "warning: some package lists could not be updated"
        quietly=("${apt[@]}" "${install[@]:1}")
    fi
    as_root "${quietly[@]}" "${missing[@]}" > /dev/null ||
        fail "this failed as root: ${install[*]} ${missing[*]}" "$fix"
}
