# shellcheck shell=bash
# Python, and ptilab in .venv/.

# Prints a Python that is new enough and has the modules in $1.
find_python() {
    local python
    for python in /usr/bin/python3 python3 python3.1{4,3,2,1}; do
        if "$python" -c "import sys, $1; sys.exit(sys.version_info < (3, 11))" 2> /dev/null; then
            echo "$python"
            return
        fi
    done
    return 1
}

# A virtual environment holds its own path, so a clone that has moved needs a new one.
has_venv() {
    .venv/bin/pip --version > /dev/null 2>&1 && grep -qF "$PWD/.venv" .venv/bin/pip
}

# Before root is asked for. The packages complete the system's Python, but only on RHEL do they
# bring a newer one.
refuse_old_python() {
    local version
    # shellcheck disable=SC2154
    if [ "$family" = rhel ] || has_venv || find_python ensurepip > /dev/null; then return; fi
    version=$(/usr/bin/python3 --version 2> /dev/null ||
        apt-cache show --no-all-versions python3 2> /dev/null | grep '^Version:' || true)
    if [[ $version =~ \ (3\.([0-9]+)) ]] && ((BASH_REMATCH[2] < 11)); then
        fail "the lab needs Python 3.11 or later, and this system has ${BASH_REMATCH[1]}" \
            "install one with its venv and header files (Ubuntu 22.04: python3.11-venv python3.11-dev)"
    fi
}

install_ptilab() {
    local python stamp=.venv/installed-$1
    if ! has_venv; then
        python=$(find_python ensurepip) ||
            fail "there is no Python 3.11 or later that can make a virtual environment" \
                "install one, and run this again"
        "$python" -m venv --clear .venv
    fi
    if ! cmp -s pyproject.toml "$stamp"; then
        echo "Installing ptilab[$1] into .venv/"
        .venv/bin/pip install --quiet --editable ".[$1]" ||
            fail "pip could not install ptilab[$1]" "mend what it reported, and run this again"
        cp pyproject.toml "$stamp"
    fi
}
