# Whether a file is new or changed since it was last seen, so that no report counts twice.
## By identity, not against the clock: a report in the image may carry any date.
pipegen_is_new() {
  set -- "<$(stat -Lc '%d %i %y' -- "$1")>"
  case $pipegen_seen in *"$1"*) return 1 ;; esac
  pipegen_seen=$pipegen_seen$1
}
# Adds up the test cases of a JUnit file that were neither skipped nor stopped by an error.
pipegen_count_tests() {
  pipegen_is_new "$1" || return 0
  ## A record is a tag. A file that is cut off, or is not JUnit, proves nothing.
  set -- "$(awk 'BEGIN { RS = "<" }
    /^!\[CDATA\[/ && !closer { closer = "]]>" }
    /^!--/ && !closer { closer = "-->" }
    closer { if (index($0, closer)) closer = ""; next }
    /^testcase[ \t\r\n\/>]/ { counted = !/status="(notrun|disabled)"/; tests += counted }
    /^(skipped|error)[ \t\r\n\/>]/ { tests -= counted; counted = 0 }
    /^\/testcase/ { counted = 0 }
    { whole = /^\/?testsuites?[ \t\r\n\/>]/ && /^\/|\/>/ }
    END { print whole * tests }' <"$1")"
  pipegen_reports=$((pipegen_reports + 1)) pipegen_tests=$((pipegen_tests + ${1:-0}))
}
pipegen_seen='<>' pipegen_reports=0 pipegen_tests=0
