# Runs in namespaces of its own: a libvirtd, and the life of one machine. Each step leaves a file
# in $HOME. When this script ends, so does every process that it started.
set -eu
machine=$1
# Root's libvirt would otherwise want this host's cgroups and a second daemon for its logs.
if [ "$(id -u)" = 0 ]; then settings=/etc/libvirt sockets=/run/libvirt
else settings=$HOME/.config/libvirt sockets=$XDG_RUNTIME_DIR/libvirt; fi
mkdir -p "$settings" "$XDG_RUNTIME_DIR"
printf '%s\n' 'stdio_handler = "file"' 'cgroup_controllers = []' 'namespaces = []' \
    'remember_owner = 0' > "$settings/qemu.conf"
/usr/sbin/libvirtd 2> "$HOME/libvirtd.log" &
daemon=$!
trap 'kill "$daemon"' EXIT
until [ -S "$sockets/libvirt-sock" ]; do kill -0 "$daemon"; sleep 0.1; done

leftovers() {
    ps -eo args | grep '^[^ ]*qemu-system' || true
    ss -Hltn
    find "$HOME/.local" /var/lib -name "*$machine*.img" 2> /dev/null || true
}
vagrant up "$machine" > "$HOME/up"
echo 'echo provisioned > /root/kept' > "$HOME/script"
vagrant upload "$HOME/script" /root/script "$machine"
if [ "$2" = reload ]; then vagrant reload "$machine" > "$HOME/reload"; fi
# $FACTS also asks for files that only some machines have, so its status tells nothing.
vagrant ssh "$machine" -c "sh /root/script; cat /root/kept; hostname; getppid 0.1; $FACTS || true" \
    -- -T > "$HOME/ssh"
leftovers > "$HOME/running"
vagrant destroy --force "$machine"
leftovers > "$HOME/destroyed"
