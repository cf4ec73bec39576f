#!/bin/bash
# usage (as root, in new mount and PID namespaces): enter.sh TREE COMMAND...
# Makes TREE the root. A plain chroot would not do: the kernel refuses user namespaces in one.
set -euo pipefail
mount --bind "$1" "$1"
cd "$1"
shift
mount --rbind /dev dev
mount --rbind /sys sys
mount -t proc proc proc
pivot_root . mnt
umount --lazy /mnt
exec "$@"
