# usage: bash kernel-build.sh prepare|build TREE OBJECTS JOBS VARIANT [TARGET...]
# `prepare` configures a fresh OBJECTS and warms the caches; for the variant `config` it reads a
# .config on standard input. `build` prints bash's `time` of the build.
set -eu
stage=$1 tree=$2 objects=$3 jobs=$4 variant=$5
shift 5
export KBUILD_BUILD_USER=ptilab KBUILD_BUILD_HOST=ptilab
kbuild() { make -s -C "$tree/source" O="$objects" -j"$jobs" "$@" >&2; }
kbuild_in_lib() {
    . ./kbuild.env
    make -s -rR -f "$srctree/scripts/Makefile.build" obj=lib -j"$jobs" "$@" >&2
}

if [ "$stage" = build ]; then
    cd "$objects"
    if [ "$variant" = targets ]; then
        build=(kbuild_in_lib "$@") built=("$@")
    else
        build=(kbuild bzImage) built=(arch/x86/boot/bzImage)
    fi
    { time "${build[@]}" 2>&3; } 3>&2 2>&1
    for file in "${built[@]}"; do
        if [ ! -s "$file" ]; then echo "the build did not make $file" >&2; exit 1; fi
    done
    exit
fi

if [ -e "$objects" ]; then rm -rf "$objects"; fi
case $variant in
targets)
    # These write to lib/ alone, and copying the rest takes a second under emulation.
    mkdir "$objects" "$objects/lib"
    GLOBIGNORE=$tree/objects/lib
    ln -s "$tree"/objects/* "$objects"
    ;;
tinyconfig)
    cp -a "$tree/objects" "$objects"
    ;;
defconfig)
    kbuild defconfig
    ;;
config)
    mkdir "$objects"
    cat > "$objects/.config"
    # A distribution's config names key files that are not here, and its debug information
    # would not fit in the guest's memory.
    "$tree/source/scripts/config" --file "$objects/.config" \
        --set-str SYSTEM_TRUSTED_KEYS '' --set-str SYSTEM_REVOCATION_KEYS '' \
        --disable MODULE_SIG --disable MODULE_SIG_ALL --disable SECURITY_LOCKDOWN_LSM \
        --disable DEBUG_INFO_DWARF_TOOLCHAIN_DEFAULT --disable DEBUG_INFO_DWARF4 \
        --disable DEBUG_INFO_DWARF5 --enable DEBUG_INFO_NONE
    kbuild olddefconfig
    ;;
esac
cd "$objects"

# The warm-up: the host has the compiler and the source in its page cache, and a fresh guest not.
if [ "$variant" = targets ]; then
    kbuild_in_lib lib/hweight.o
    rm -f "$@"
else
    kbuild prepare
    folders=(arch/x86 fs include init kernel lib mm scripts)
    if [ "$variant" != tinyconfig ]; then folders+=(block crypto drivers net security sound); fi
    (cd "$tree/source" && find "${folders[@]}" -type f -size -300k -exec cat {} + > /dev/null)
fi
