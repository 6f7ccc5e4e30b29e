# bash completion for dstop. It asks the program for its commands and options.

_dstop() {
    local program=${1/#\~/$HOME} word=$2 before=$3 command=live words value i
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]]; then
            ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
            return 0
        fi
    done
    if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
        words=$("$program" --help | sed -n 's/^  dstop \([a-z][a-z-]*\).*/\1/p')
        # A file may stand in a command's place. Where no command fits, bash offers them itself.
        if [[ -n $word && $'\n'$words == *$'\n'"$word"* ]]; then
            compopt -o filenames 2>/dev/null
            mapfile -t COMPREPLY < <(compgen -W "$words" -f -- "$word")
            return 0
        fi
    else
        [[ ${COMP_WORDS[1]} == -* ]] || command=${COMP_WORDS[1]}
        local help
        help=$("$program" "$command" --help 2>/dev/null)
        [[ $before != -* || $before == *[!a-z-]* ]] ||
            value=$(sed -En "s/^ +($before, --[a-z-]+|(-., )?$before) ([A-Z][A-Zx=]+) .*/\3/p" <<<"$help")
        case $value in
        PID) words=$(cd /proc && echo [0-9]*) ;;
        '') [[ $word != -* ]] || words=$(sed -En 's/^ +(-., )?(--[a-z-]+) .*/\2/p' <<<"$help") ;;
        FILE) ;;
        *) compopt +o default 2>/dev/null ;;
        esac
    fi
    [[ -z $words ]] || mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
    return 0
}

complete -o default -F _dstop dstop
