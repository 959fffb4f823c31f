# Adds a command. Items that only parse together, such as `for` and `done`, are one.
pipegen_add() {
  pipegen_text="$pipegen_text$(cat)
"
  eval "pipegen_command_$pipegen_count"'=$pipegen_text'
  if (eval "pipegen_parses() { :
$pipegen_text}") 2>/dev/null; then pipegen_count=$((pipegen_count + 1)) pipegen_text=''; fi
}
pipegen_has_next() {
  eval 'pipegen_next=${pipegen_command_'$((pipegen_at + 1))'-}'
  [ -n "$pipegen_next" ]
}
pipegen_note() {
  [ "$1" = 0 ] || echo "pipegen: command $pipegen_at failed with status $1" >&2
  [ "$pipegen_failed" != 0 ] || pipegen_failed=$1
  echo "$pipegen_at $pipegen_failed" >|"$pipegen_progress"
}
# A command that fails ends its shell, whose last act is to run the rest in a copy of itself.
## Only `set -e` sees a failure in the middle of a script, and dash has no ERR trap to catch it.
pipegen_keep_going() {
  set +e
  ## This loop repeats only if a command removed the EXIT trap, or was killed.
  while pipegen_has_next; do
    (
      trap 'pipegen_note $?; ${pipegen_state:+pipegen_save}; pipegen_keep_going; exit 0' EXIT
      trap 'trap - EXIT; exit 143' HUP INT TERM
      set -e
      while pipegen_has_next; do
        pipegen_at=$((pipegen_at + 1)) pipegen_text=$pipegen_next
        pipegen_note 0
        eval "$pipegen_text"
        pipegen_note $?
        ${pipegen_state:+pipegen_save}
        ## A shell has one EXIT trap, so a command that sets its own runs in a new subshell.
        pipegen_has_next || break
        case " $pipegen_text$pipegen_next" in *[!a-z_]'trap '*) pipegen_keep_going ;; esac
      done
    )
    set -- $?
    IFS=' ' read -r pipegen_at pipegen_failed <"$pipegen_progress" || exit
    pipegen_note "$1"
  done
  ## This shell's variables are out of date, so it must not save them for `after`.
  pipegen_state=''
}
pipegen_count=1 pipegen_text='' pipegen_at=0 pipegen_failed=0
pipegen_progress=$(mktemp 2>/dev/null || mktemp "$PWD/.pipegen.XXXXXX") || exit
