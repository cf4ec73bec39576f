# Run by cloud-init: sets the kernel's arguments, and has later boots start the lab's agent.
set -eu
echo "ptilab: preparing the image"
cd "$(dirname "$0")"
arguments=$(cat arguments)

if command -v update-grub > /dev/null; then
    mkdir -p /etc/default/grub.d
    cp arguments /etc/default/grub.d/ptilab-arguments
    # Last by name, as cloud images keep settings of their own in that folder.
    cp grub.cfg /etc/default/grub.d/zzz-ptilab.cfg
    update-grub
elif command -v grubby > /dev/null; then
    grubby --update-kernel=ALL --args="$arguments"
else
    echo "the image has neither update-grub nor grubby to set kernel arguments with"
    exit 1
fi

mkdir -p /etc/ptilab
cp agent enter.sh /etc/ptilab
cp ptilab.service /etc/systemd/system
mkdir -p /etc/systemd/system/multi-user.target.wants
ln -sf ../ptilab.service /etc/systemd/system/multi-user.target.wants
# Each would hold up every boot for minutes, waiting for a network.
for manager in systemd-networkd NetworkManager; do
    ln -sf /dev/null "/etc/systemd/system/$manager-wait-online.service"
done
touch /etc/cloud/cloud-init.disabled
sync
echo "ptilab: the image is prepared"
