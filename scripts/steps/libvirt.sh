# shellcheck shell=bash
# Started by root, Debian's libvirt looks this account up before it reads any setting. The
# package that makes it would also start a daemon, which the lab does without.
add_libvirt_account() {
    # shellcheck disable=SC2154
    if [ "$(id -u)" != 0 ] || [ "$family" != debian ] || getent passwd libvirt-qemu > /dev/null; then
        return
    fi
    echo "This needs root, to add libvirt's system account libvirt-qemu."
    getent group libvirt-qemu > /dev/null || groupadd --system libvirt-qemu
    useradd --system --gid libvirt-qemu --no-create-home --home-dir /var/lib/libvirt \
        --shell /usr/sbin/nologin libvirt-qemu
}
