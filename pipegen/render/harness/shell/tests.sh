# Adds up the executed tests of a JUnit file. Fails the job if it is cut off or shows a failure.
pipegen_check_report() {
  pipegen_check_file "$1" || return
  ## Two globs may match the same file.
  # shellcheck disable=SC2154
  case $pipegen_seen in *"$pipegen_file"*) return 1 ;; esac
  pipegen_seen=$pipegen_seen$pipegen_file pipegen_reports=$((pipegen_reports + 1))
  ## Each record is one tag and the text behind it. A quoted value in the tag may hold a `>`.
  ## pytest writes a test with a time but no name if it is interrupted in that test.
  set -- "$1" "$(awk 'BEGIN { RS = "<"; inside = "^([^>\"\047]|\"[^\"]*\"|\047[^\047]*\047)*" }
    /^!\[CDATA\[/ && !closer { closer = "]]>" }
    /^!--/ && !closer { closer = "-->" }
    closer { if (index($0, closer)) closer = ""; next }
    { last_is_suite = /^\/?testsuites?[ \t\r\n\/>]/; tag = "" }
    /^test(suites?|case)[ \t\r\n\/>]/ {
      match($0, inside); tag = substr($0, 1, RLENGTH)
      gsub(/[ \t\r\n]+/, " ", tag); gsub(/ ?= ?/, "=", tag) }
    tag ~ /^testsuite/ && tag !~ /\/$/ { depth++ }
    /^\/testsuites?[ \t\r\n]*>/ { depth-- }
    tag ~ /^testsuite.* (failures|errors)=.0*[1-9]/ { failed = 1 }
    /^(failure|error)[ \t\r\n\/>]/ || tag ~ / status=.(fail|error)/ { failed = 1 }
    tag ~ /^testcase/ { counted = tag !~ / (status|result)=.(notrun|disabled|skipped)/
      tests += counted; if (tag ~ / time=/ && tag !~ / name=/) stopped = 1 }
    /^skipped[ \t\r\n\/>]/ { tests -= counted; counted = 0 }
    /^\/testcase/ { counted = 0 }
    END { if (failed) print "failed"; else if (stopped) print "stopped"
      else if (last_is_suite && !depth) print tests + 0 }' <"$1")"
  case $2 in
  failed) pipegen_fail "the report $1 shows a failure or an error" ;;
  stopped) pipegen_fail "the report $1 is of a run that was interrupted" ;;
  '') pipegen_fail "the report $1 is cut off, or is not JUnit" ;;
  *) pipegen_tests=$((pipegen_tests + $2)) ;;
  esac
}
pipegen_seen='' pipegen_reports=0 pipegen_tests=0
