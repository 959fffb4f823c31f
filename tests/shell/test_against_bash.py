"""bash is the judge of what a script runs."""

import random

import pytest

from pipegen.shell.cursor import Checkout
from pipegen.shell.tracer import trace

FILES = {
    "ci/pass.sh": '#!/bin/bash\nset -eu\n"$@"\n',
    "ci/text.sh": 'bash -c "$1"\n',
    "ci/lib.sh": 'LIB=1\nsuite() { run suite "$1"; }\nreturn 0\nrun never\n',
    "ci/home.sh": 'here=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")" &>/dev/null && pwd)\n'
    'source "$here/lib.sh"\ncd "$(dirname "$0")/../a"\nsuite $LIB\n',
    "ci/options": """#!/usr/bin/env bash
args=()
while [[ $# -gt 0 ]]; do
  case "$1" in
    --model) model=$2; shift 2 ;;
    --suite=*) suite=${1#*=}; shift ;;
    *) args+=("$1"); shift ;;
  esac
done
run "$model" "$suite" "${args[@]}" ${#args[@]}
""",
}

DECIDED = [
    r"""run 'a b' "c $ d" e\ f '' $'g\th' "\$x \q" $"i" a#b # comment""",
    'x="a  b"; run $x "$x" p${x}q "p${x}q"',
    'x=; run $x "$x" ${x:-d e} "${x:-d e}" "${x-d}" ${x:+y} "${x:+y}" ${x:=z} $x',
    'x=1; run ${x:+-k "a b"} ${x:?} ${x+"$x 2"}',
    "f=a/b/c.tar.gz; run ${f%.*} ${f%%.*} ${f#*/} ${f##*/} ${f/b/x} ${f//./-} ${f^^} ${f:2:3}",
    'a=("x)" y); a+=(z); run "${a[@]}" "${a[*]}" ${a[1]} $a ${#a[@]} "${a[@]:1}"',
    'a=(\n  x # one (\n  "y z"\n); run "p${a[@]}q"',
    'a=(); run x "${a[@]}" "${a[*]}"',
    "run t/{a,b}/{1..2} {a,{b,c}d} {a} '{a,b}' x{,y}",
    "x=a; x+=b; y=$x z=$y; run $z",
    "IFS=,; x='a,b c'; run $x",
    "cd a; run 1; cd b; run 2; cd ../..; run 3; cd -; run 4",
    "pushd a; pushd b; run 1; popd; run 2; popd; run 3",
    "(cd a; x=1; run $x); run 2; cd a | true; run 3",
    'top=$PWD; cd a/b; cd "$top/a"; run 1',
    "cd a || exit; run 1",
    "builtin cd a; command run 1",
    'f() { local x=$1; shift; run "$x" "$@"; }; x=0; f 1 2 3; run $x',
    "function f { run 1; return; run 2; }; f; run 3",
    "f() { cd a; y=$x; }; x=1 f; run $y",
    "f() { run 1; }; export -f f; bash -c f",
    "for s in a 'b c' {1..2}; do run \"$s\"; done; run $s",
    "set -- a b; for s do run $s; done; shift; run $# $1",
    "for s in a b c d; do [ $s = a ] && continue; [ $s = c ] && break; run $s; done",
    "x=2; if [ $x -eq 1 ]; then run 1; elif [[ $x == [23] && -n $x ]]; then run 2; else run 3; fi",
    "x=ab; case $x in b*|c) run 1 ;; 'a*') run 2 ;; (a?) run 3 ;; *) run 4 ;; esac",
    'x=; [ -z "$x" ] && run 1; ! true || run 3; test a != a && run 4',
    'x="run a; run b"; eval "$x"; eval y=1; run $y',
    "c='run a b'; $c; c=(run 'a b'); \"${c[@]}\"",
    'run $(echo a b) `echo c` "$(basename a/b.py)"',
    "x=$(run 1); run 2",
    "export x=1; bash -c 'run $x $0 $1' a b; x=2 sh -c 'run $x'; env x=3 bash -c 'run $x'",
    "set -a; x=1; bash -c 'run $x'",
    "x=1; bash <<EOF\ncd a\ny=2\nrun $x \\$y\nEOF\nrun 3",
    "bash -s a <<'EOF'\nrun $1\nEOF",
    "timeout -k 5 --foreground 10 nice -n 1 env -C a A=b run 1",
    "ci/pass.sh run 'a b' c; bash ci/text.sh 'cd a; run 1'; run 2",
    "ci/pass.sh ./ci/pass.sh bash -ec 'run 1'",
    ". ci/lib.sh; suite $LIB",
    "ci/home.sh; cd a; ../ci/home.sh",
    "ci/options x --model m --suite=s 'y z'",
    "run 1; exit; run 2",
    "(exit 0; run 1); exec run 2; run 3",
    "((run 1) && run 2)",
]


def runs(script, checkout, **env):
    traced = trace(script, checkout=Checkout(checkout.read), env=env)
    return [call for call in traced.calls if call.name == "run"], traced.unread


@pytest.fixture(scope="module", autouse=True)
def files(checkout):
    for path, text in FILES.items():
        checkout.write(path, text)


@pytest.mark.parametrize("script", DECIDED)
def test_a_script_without_input_is_known_exactly(checkout, script):
    calls, unread = runs(script, checkout)
    assert [(call.cwd, [word.text for word in call.arguments]) for call in calls] == checkout.bash(
        script
    )
    assert calls and not unread
    assert all(word.known for call in calls for word in call.words)


SIMPLE = [
    *("run $x", 'run "$x" $y', 'run "${a[@]}"', 'run "$@"', "run ${U:-d}", "run $U", "run $1 $z"),
    *("x=1", "x='p q'", "x=$U", "x=$x$y", "y=$x", "x=", "x=${U:-d}", "export x", "unset y"),
    *("a+=($x)", "a=(k)", "shift", "set -- s t", "cd $T/a", "cd $T", "read x", "local x=l"),
    *("f", "f $x u", "z=t f", "break", "continue", "return 0", "exit 0", "bash -c 'run $x'"),
]
CONDITIONS = [
    *('[ "$U" = 1 ]', '[ "$x" = 1 ]', '[ -z "${U:-}" ]', "[[ -n $y || $x == p* ]]"),
    *("true", "false"),
]
FORMS = [
    *("{a}; {b}", "{a}; {b}", "{a}; {b}", "( {a} )", "{{ {a}; }} | cat", "f() {{ {a}; }}; {b}"),
    *("if {c}; then {a}; fi", "if ! {c}; then {a}; else {b}; fi", "{c} && {{ {a}; }}"),
    *("{c} || {{ {a}; }}", "for y in 1 2; do {a}; done", "for y in $U; do {a}; done"),
    *("case $x in 1) {a} ;; p*) {b} ;; esac", "case $U in 1) {a} ;& *) {b} ;; esac"),
]


def random_script(chance, depth):
    if not depth or chance.random() < 0.25:
        return chance.choice(SIMPLE)
    a, b = random_script(chance, depth - 1), random_script(chance, depth - 1)
    return chance.choice(FORMS).format(a=a, b=b, c=chance.choice(CONDITIONS))


def could_be(call, record, may_assume):
    cwd, words = record
    if may_assume and call.cwd not in (None, cwd):
        return False
    for index, word in enumerate(call.arguments):
        if word.may_split or (word.assumed and not may_assume):
            return True
        if index == len(words) or not words[index].startswith(word.prefix):
            return False
        if word.known and word.text != words[index]:
            return False
    return len(words) == len(call.arguments)


@pytest.mark.parametrize("seed", range(6))
def test_what_bash_runs_lies_between_the_certain_and_the_possible(checkout, seed):
    chance, compared = random.Random(seed), 0
    for _ in range(50):
        body = "; ".join(random_script(chance, 3) + "; run $x $y" for _ in range(3))
        start = "T=$PWD x=0 y=0 z=0 a=(); f() { :; }"
        script = f"{start}; g() {{ for _ in 1; do {body}; done; }}; g; run $x"
        outside = chance.choice([{}, {"U": "1"}, {"U": "p r"}])
        calls, unread = runs(script, checkout)
        if unread:  # `f` calls itself, or has two definitions
            continue
        records = checkout.bash(script, **outside)
        may_assume = not outside or ("${U:-" not in script and '[ "$U"' not in script)
        compared += len(records)
        for record in records:
            assert any(could_be(call, record, may_assume) for call in calls), (script, record)
        remaining = iter(records)
        for call in (c for c in calls if c.certain and not (outside and "U" in c.assumed)):
            assert any(could_be(call, record, may_assume) for record in remaining), script
    assert compared > 50
