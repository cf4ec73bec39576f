#!/bin/sh
# usage (as root): add-launcher.sh UID LAUNCHER PROFILE
# Programs that the launcher starts inherit its profile. It is taken away again if it cannot load.
set -eu
uid=$1 launcher=$2 profile=$3
umask 022

cat > "$profile" << END
# Lets ptilab build its image and run its sandbox as user $uid. It confines nothing.
abi <abi/4.0>,

profile ${launcher##*/} $launcher flags=(unconfined) {
  userns,
}
END
apparmor_parser --replace "$profile" || { rm "$profile" && exit 1; }

mkdir -p "${launcher%/*}"
(umask 077 && printf '#!/bin/sh\nexec "$@"\n' > "$launcher")
chmod 500 "$launcher"
chown "$uid" "$launcher"
