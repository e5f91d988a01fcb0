# Completion for memscope. The commands and options come from its own help, so they stay in step.

# _memscope_offer WORDS: completes the current word from a list.
_memscope_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current")
}

# Reads help text, and prints the long options in it.
_memscope_options() {
    sed -nE 's/^  (-., )?(--[a-z-]+).*/\2/p'
}

# _memscope_help ARGUMENT...
_memscope_help() {
    "${COMP_WORDS[0]/#\~/$HOME}" "$@" 2>/dev/null
}

_memscope_commands() {
    _memscope_help --help | sed -nE '/^Commands/,/^$/s/^  ([a-z]+).*/\1/p'
}

_memscope_metrics() {
    _memscope_help help report | tr -d '\n' | sed -E 's/.*One of://; s/ --.*//'
}

# Completes an option's value, and fails if the previous word takes none that we know.
_memscope_value() {
    case $previous in
    -p | --pid) _memscope_offer "$(cd /proc && echo [0-9]*)" ;;
    --user) mapfile -t COMPREPLY < <(compgen -u -- "$current") ;;
    -c | --command) mapfile -t COMPREPLY < <(compgen -c -- "$current") ;;
    --metric) _memscope_offer "$(_memscope_metrics)" ;;
    --kind) _memscope_offer 'heap mmap slab page percpu' ;;
    --view) _memscope_offer 'tree callers flat stacks holders overview' ;;
    --format) _memscope_offer 'text csv json' ;;
    --frames) _memscope_offer 'all python native' ;;
    --sort)
        if [[ $first == table ]]; then
            _memscope_offer 'ptr callsite bytes hit net pingpong frag page order migtype gfp'
        else
            _memscope_offer 'size count'
        fi
        ;;
    *) return 1 ;;
    esac
}

# Completes what follows the profile's name. Where it offers nothing, bash offers files.
_memscope_operand() {
    case $first:$COMP_CWORD in
    help:2) _memscope_offer "$(_memscope_help help | sed -nE 's/^  ([a-z]+).*/\1/p')" ;;
    table:3) _memscope_offer 'caller alloc size type lifetime thread process resident holder' ;;
    export:3) _memscope_offer 'folded svg html json' ;;
    assert:3) _memscope_offer "$(_memscope_metrics) resident-peak" ;;
    esac
}

_memscope() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local first=${COMP_WORDS[1]} i

    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$current")
        return 0
    done
    # bash makes three words of --name=value.
    [[ $current == = ]] && current=
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

    if _memscope_value; then
        return 0
    elif [[ $current == -* && $first == scan ]]; then
        _memscope_offer "$(_memscope_help --help | sed -n '/^scan:/,/^$/p' | _memscope_options)"
    elif [[ $current == -* && $first == [a-z]* && $first != record ]]; then
        _memscope_offer "$(_memscope_help help "$first" | _memscope_options)"
    elif [[ $current == -* ]]; then
        local others='^(record|scan):'
        [[ $first == record ]] && others='^(Periodic|Prompt|scan).*:$'
        _memscope_offer "$(_memscope_help --help | sed -E "/$others/,/^\$/d" | _memscope_options)"
    elif ((COMP_CWORD == 1)); then
        _memscope_offer "record scan $(_memscope_commands)"
    else
        _memscope_operand
    fi
}

complete -o default -F _memscope memscope
# memleak is another program, unless this file was installed under that name too.
if [[ ${BASH_SOURCE[0]} == */memleak ]]; then
    complete -o default -F _memscope memleak
fi
