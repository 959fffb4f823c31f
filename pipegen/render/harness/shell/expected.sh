## A file is old if its inode and time are unchanged. The clock is no help: a file in the image may have any date.
pipegen_identify() { pipegen_file="<$(stat -Lc '%d %i %y' -- "$1")>"; }
pipegen_note_old() { pipegen_identify "$1"; pipegen_old=$pipegen_old$pipegen_file; }
# Fails the job if an expected file is old or empty.
pipegen_check_file() {
  # shellcheck disable=SC2034
  pipegen_found=1
  pipegen_identify "$1"
  case $pipegen_old in
  *"$pipegen_file"*) pipegen_fail "$1 was there before the job, and has not changed" ;;
  *) [ -s "$1" ] && return; pipegen_fail "the artifact $1 is empty" ;;
  esac
  return 1
}
## With this first value, every file counts as old if `stat` does not work.
pipegen_old='<>'
