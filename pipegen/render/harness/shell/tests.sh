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
    tag ~ /^testsuite / { suite++; passes += value("tests") - value("skipped") }
    ## A test that was rerun has a case for each try. The last one counts.
    tag ~ /^testcase/ { test = NR; if (tag ~ / time=/ && tag !~ / name=/) stopped = 1
      if (tag ~ / classname=/) test = suite " " value("classname") " " value("name")
      ran[test] = tag !~ / (status|result)=.(notrun|disabled|skipped)/; skip[test] = "" }
    /^skipped[ \t\r\n\/>]/ { ran[test] = 0; if (sub(/^skipped type="pytest.skip"[^>]*>/, "")) skip[test] = $0 }
    /^\/testcase/ { test = "" }
    END { RS = "\n"; for (test in ran) tests += ran[test]
      ## A skipped subtest makes its whole test look skipped, but the suite still counts the pass.
      for (test in skip) if (tests < passes) tests += is_in_subtest(skip[test])
      if (failed) print "failed"; else if (stopped) print "stopped"
      else if (last_is_suite && !depth) print tests + 0 }
    function value(name,  rest) { if (!match(tag, " " name "=")) return ""
      rest = substr(tag, RSTART + RLENGTH)
      return substr(rest, 2, index(substr(rest, 2), substr(rest, 1, 1)) - 1) }
    ## The place is `FILE:LINE: REASON`. For unittest the line is where the test starts, so the
    ## first skip in the test decides. `block` is the indentation of the open subtest, or 0.
    function is_in_subtest(place,  file, left, line, block, defs, answer) {
      if (!match(place, /:[0-9]+: /)) return 0
      file = substr(place, 1, RSTART - 1); left = substr(place, RSTART + 1) + 0
      while ((getline line <file) > 0) { left--
        if (!match(line, /[^ \t\r]/) || line ~ /^[ \t]*[#)]/) continue
        if (RSTART <= block) block = 0
        if (!block && line ~ /with .*sub(Test|tests\.test)\(/) block = RSTART
        if (left > 0) continue
        if (line ~ /def /) { if (defs++) break }
        else if (line ~ /[Ss]kip/ || (!left && line !~ /^[ \t]*@/)) { answer = block > 0; break } }
      close(file); return answer }' <"$1")"
  case $2 in
  failed) pipegen_fail "the report $1 shows a failure or an error" ;;
  stopped) pipegen_fail "the report $1 is of a run that was interrupted" ;;
  '') pipegen_fail "the report $1 is cut off, or is not JUnit" ;;
  *) pipegen_tests=$((pipegen_tests + $2)) ;;
  esac
}
pipegen_seen='' pipegen_reports=0 pipegen_tests=0
