# shellcheck shell=bash
# Completes hourfs. Commands and options come from its --help, so they are never out of date.

_hourfs_offer() {
    mapfile -t COMPREPLY < <(compgen "$@")
}

# Takes the command's help, and the list after -o so far.
_hourfs_mount_list() {
    local names
    names=$(sed -nE 's/^  (-., )?--([a-z-]+)( [^ ])?.*/\2\3/p' <<<"$1" | sed 's/ ./=/; y/-/_/')
    _hourfs_offer -P "${2%"${2##*,}"}" -W "$names allow_other" -- "${2##*,}"
    compopt -o nospace +o default 2>/dev/null
}

_hourfs() {
    local program=${1/#\~/$HOME} word=$2 before=$3 command=${COMP_WORDS[1]} help
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help && $COMP_CWORD == 2 ]]; then
        help=$("$program" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')
        _hourfs_offer -W "$help help --version" -- "$word"
        return
    fi
    help=$("$program" help "$command" 2>/dev/null) || return
    # By the line, as bash ends a word at each =.
    if [[ $command == mount && ${COMP_LINE:0:COMP_POINT} =~ \ -o\ +([^ ]*,)?[a-z_]*$ ]]; then
        _hourfs_mount_list "$help" "$word"
    elif [[ $word == -* ]]; then
        _hourfs_offer -W "$(sed -nE 's/^  (-., )?(-[a-z-]+) .*/\2/p' <<<"$help")" -- "$word"
    elif [[ $help == *"  $before DIR "* ]]; then
        compopt -o filenames 2>/dev/null
        _hourfs_offer -d -- "$word"
    elif [[ $help == *"Usage: hourfs $command [OPTION...] MOUNTPOINT"* ]]; then
        _hourfs_offer -W "$(findmnt -lno TARGET -t fuse.hourfs | sed 's/[^[:alnum:]/]/\\&/g')" \
            -- "$word"
        compopt -o filenames 2>/dev/null
    fi
}

complete -o default -F _hourfs hourfs
