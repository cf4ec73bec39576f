# usage: sh install.sh PACKAGE...
# Installs the Debian packages that a lab host lacks. Its last line is Python's version there.
set -eu
as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}
if [ "$(uname -sm)" != "Linux x86_64" ]; then
    echo "the lab needs x86-64 Linux, and this is $(uname -sm)" >&2
    exit 1
fi

missing=
if [ -f /etc/debian_version ]; then # not by apt-get, which Fedora has for mmdebstrap
    for package in "$@"; do
        state=$(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null || true)
        if [ "$state" != installed ]; then missing="$missing $package"; fi
    done
fi
if [ -n "$missing" ]; then
    echo "installed:$missing"
    apt="env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300"
    as_root $apt update < /dev/null >&2 || true
    as_root $apt install -y --no-install-recommends $missing < /dev/null >&2 || {
        echo "could not install, as root or by sudo without a password:$missing" >&2
        exit 1
    }
fi
# Started by root, Debian's libvirt looks this account up before it reads any setting.
if [ "$(id -u)" = 0 ] && [ -f /etc/debian_version ] && ! getent passwd libvirt-qemu > /dev/null; then
    useradd --system --user-group --shell /usr/sbin/nologin libvirt-qemu
fi
/usr/bin/python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])'
