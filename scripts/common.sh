# shellcheck shell=bash
# Sourced by the scripts, from the top of the checkout.

PATH=$PATH:$PWD/.tools/bin

have() {
    command -v "$1" >/dev/null
}

say() {
    printf '%s\n' "$*" >&2
}

require() {
    local program
    for program in "$@"; do
        have "$program" && continue
        say "$program is missing. Put it on PATH, or install micromamba, mamba or conda, and run"
        say "this again to get it from conda-forge."
        exit 1
    done
}

# The distribution's own, which is the one that sees its python3-* packages.
python() {
    PYTHONDONTWRITEBYTECODE=1 /usr/bin/python3 "$@"
}
