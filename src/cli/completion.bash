# shellcheck shell=bash
# Completion for tfhpc and tfhpc-run. Where tfhpc offers nothing, bash offers files.

_tfhpc() {
    local program=$1 words=() word
    if [[ $program == *-run ]]; then program=${program%-run} words=(run); fi
    # bash takes --module=te for three words.
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word == = ]] || words+=("$word")
    done
    [[ ${COMP_WORDS[COMP_CWORD]} != = ]] || set -- "$1" ""
    mapfile -t COMPREPLY < <("$program" complete "${words[@]}" "$2" 2>/dev/null)
}

complete -o default -F _tfhpc tfhpc tfhpc-run
