# shellcheck shell=bash
# User namespaces, where AppArmor keeps them from programs without a profile, as on Ubuntu 24.04.
# The profile goes to a launcher that only this user can run: one for bwrap or unshare themselves
# would open namespaces to every user. lab/ptilab/virt/namespaces.py uses the launcher.

makes_namespace() {
    "$@" unshare --map-root-user --mount true 2> /dev/null
}

# A profile cannot help where a sysctl refuses them; ptilab doctor names that setting.
apparmor_may_refuse() {
    grep -qsx Y /sys/module/apparmor/parameters/enabled &&
        [ -f /etc/apparmor.d/abi/4.0 ] &&
        ! grep -qsx 0 /proc/sys/kernel/unprivileged_userns_clone /proc/sys/user/max_user_namespaces
}

allow_namespaces() {
    local uid name launcher profile
    uid=$(id -u)
    name=ptilab-userns-$uid
    launcher=/usr/local/libexec/$name
    profile=/etc/apparmor.d/$name
    if [ "$uid" = 0 ] || makes_namespace || makes_namespace "$launcher" || ! apparmor_may_refuse; then
        return
    fi
    cat << END
This needs root, to let the lab make user namespaces, which AppArmor refuses here. It adds:
    $launcher: runs any command with that permission, for you alone
    $profile: the AppArmor profile of that one program
No setting of the host changes. To undo it:
    sudo apparmor_parser --remove $profile && sudo rm $profile $launcher
END
    may_be_root || fail "there is no sudo" "have sudo installed, or run the lab as root"
    as_root sh scripts/steps/add-launcher.sh "$uid" "$launcher" "$profile" ||
        fail "the AppArmor profile could not be added" "mend what was reported, or run the lab as root"
}
