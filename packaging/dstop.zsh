#compdef dstop
# zsh completion for dstop. It asks the program for its commands and options.

local program=${~words[1]} command=live line name action help
local -a lines specs match mbegin mend

if ((CURRENT == 2)) && [[ $PREFIX != -* ]]; then
    for line in ${(f)"$($program --help)"}; do
        if [[ $line == (#b)'  dstop '([a-z-]##)* ]]; then
            name=$match[1]
        elif [[ -n $name ]]; then
            specs+=("$name:${line## #}")
            name=
        fi
    done
    _describe command specs
    [[ -z $PREFIX ]] || _files
    return
fi

local -i dashes=${words[(i)--]}
if ((dashes < CURRENT)); then
    shift dashes words
    ((CURRENT -= dashes))
    _normal
    return
fi

if [[ $words[2] != -* ]]; then
    command=$words[2]
    shift words
    ((CURRENT--))
fi
for line in ${(f)"$($program $command --help 2>/dev/null)"}; do
    [[ $line == (#b)' '##((-?)', '|)(--[a-z-]##)(' '([A-Z][A-Zx=]##)|)' '##(*) ]] || continue
    help=$match[6]
    case $match[5] in
    '') action= ;;
    PID) action=:PID:_pids ;;
    FILE) action=:FILE:_files ;;
    *) action=":$match[5]: " ;;
    esac
    for name in $match[2] $match[3]; do
        specs+=("*${name}[${help//\]/\\]}]$action")
    done
done
_arguments $specs '*:file:_files'
