# The lab's end of an ssh connection. `ptilab prepare` puts it in ~/.ptilab/code, beside the code.
cd "$(dirname "$0")" || exit
# Before Python starts, so that every version of the lab can read it.
echo "ptilab-build $(cat build)"
# A cache of its own: the copies here must not replace an image that this host built for itself.
export PYTHONPATH="$PWD" XDG_CACHE_HOME="${PWD%/*}/cache"
# The distribution's Python, which has its libvirt module.
exec /usr/bin/python3 -s -m ptilab.hosts.server "$@"
