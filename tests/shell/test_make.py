"""GNU make is the judge of what a Makefile runs."""

import pytest

from pipegen.shell.cursor import Checkout
from pipegen.shell.failures import follow_failures
from pipegen.shell.programs import Options
from pipegen.shell.tracer import trace
from tests.support.programs import needed

MAKEFILE = r"""
TOP_LEVEL := a   # a comment, after spaces that count
LATE = $(EARLY)-late
EARLY = one
SUITES ?= fast slow
ARGS += -x
ARGS += $(LATE)
export SHOWN = shown
include ci/more.mk
-include missing.mk

ifeq ($(MODE),full)
  WHICH = full
else ifdef QUICK
  WHICH = quick
else
  WHICH = usual
endif
ifneq ($(findstring slow,$(SUITES)),slow)
  ARGS := $(ARGS) --no-slow
endif

define twice
run first $(1)
@run second $(1)
endef

.PHONY: test prepare ci
first: ; run default $@
test: prepare deep | prepare
	@run $(TOP_LEVEL) $(ARGS) $(WHICH) \
	$(SUITES:%=t/%) $< $^
	cd a && run $$SHOWN ${INCLUDED}
	run $(addprefix --no=,$(filter-out fast,$(SUITES))) $(if $(QUICK),q,n) $(or $(NOTHING),else)
prepare:
	-run prepare $(LOCAL)
deep: LOCAL = mine
deep:
	$(MAKE) -C a inner FROM=outer
	for n in 1 2; do run $$n $(LOCAL); done
suite-%: prepare
	run $* $(foreach each,$(SUITES),$(each)/$*)
	$(call twice,$*)
ci:
	run phony
a:
	run never, since the folder exists
"""
FILES = {
    "ci/more.mk": "INCLUDED := included\n",
    "a/Makefile": "FROM = own\nMODE = own\ninner:\n\trun $(FROM) $(MODE) $$SHOWN\n",
    "ci/one.mk": ".ONESHELL:\nSHELL := bash\nall:\n\t@cd a\n\trun $$PWD_IS_KEPT kept\n",
}


def followed(script, checkout):
    files = Checkout(checkout.read, lambda path: (checkout.top / path).exists())
    return trace(script, checkout=files)


@pytest.mark.parametrize(
    "command",
    [
        "make",
        "make test",
        "make -s -j 1 test MODE=full SUITES=fast",
        "QUICK=1 SUITES='x slow' make test prepare",
        "make suite-gpu",
        "make ci a",
        "cd a && make --directory=.. prepare",
        "PWD_IS_KEPT=1 make -f ci/one.mk",
    ],
)
def test_the_recipes_are_those_that_make_runs(checkout, command):
    needed("make")
    for path, text in {"Makefile": MAKEFILE, **FILES}.items():
        checkout.write(path, text)
    calls = [call for call in followed(command, checkout).calls if call.name == "run"]
    ran = checkout.bash(command)
    assert ran
    assert [(call.cwd, [word.text for word in call.arguments]) for call in calls] == ran
    assert all(call.certain and all(word.known for word in call.words) for call in calls)


@pytest.mark.parametrize(
    "makefile",
    [
        "override A = x\nA = y\ntest: ; run $(A)",
        "A = $(EMPTY)\nifdef A\nB = 1\nendif\ntest: ; run $(B)",
        "t%: A = 1\n%: A = 2\ntest: B = 3\ntest: ; run $(A) $(B)",
        ".EXPORT_ALL_VARIABLES:\nA = 1\ntest: ; run $$A",
        "A = a \\\n   b\ntest: ; run '$(A)'",
        "ifeq (a , a)\nA = 1\nendif\nifeq (a,a )\nB = 2\nendif\ntest: ; run $(A) $(B)",
        "f = $(0) $(1) $(2)\ng = $(call f,$(1))\ntest: ; run $(call g,a,b)",
        "MAKEFLAGS += --warn-undefined-variables -s\ntest: ; run $(notdir $(lastword a b/c))",
    ],
)
def test_variables_have_the_values_that_make_gives_them(checkout, makefile):
    needed("make")
    call = only_call(checkout, makefile)
    assert [(call.cwd, list(call.texts[1:]))] == checkout.bash("make test")


MANY = "A := a \n" + "A := $(A)$(A)\n" * 13


def only_call(checkout, makefile, command="make test"):
    checkout.write("Makefile", makefile)
    [call] = followed(command, checkout).calls
    return call


@pytest.mark.parametrize(
    "makefile",
    [
        "$(eval test: ; run)",
        "include missing.mk\ntest: ; run",
        "ifeq ($(shell uname),Linux)\ntest: ; run\nendif",
        "test:\n\trun a\ntest:\n\trun b",
        "test: %: %.in ; run",
        "other: ; run",
        "SHELL = python\ntest: ; run",
        "A = $(A)\ntest: ; run $(A)",
        "A := x\n" + "A := $(A)$(A)\n" * 60 + "test: ; run $(A)",
        "include Makefile",
        "MAKEFLAGS += -n\ntest: ; run",
        "test: private A = 1\ntest: ; run $(A)",
        "test: $(shell echo b)\nb: ; run",
        "test: $(addprefix t-,$(wildcard a)) ; @:\nt-%: ; run",
        ".DEFAULT: ; run\ntest: b",
        MANY + "test: ; run $(foreach x,$(A),$(foreach y,$(A),))",
        MANY + "test: ; run $(A:a=$(A))",
        MANY + "$(A): $(A)\ntest: ; run",
    ],
)
def test_what_cannot_be_followed_stays_a_program(checkout, makefile):
    assert only_call(checkout, makefile).texts == ("make", "test")


@pytest.mark.parametrize(
    "lines",
    [
        "ifndef A\n$(error set A)\nendif",
        "A := $(shell ls)",
        "A != ls",
        "ifeq ($(shell id),0)\nA = 1\nendif",
        "A = $(CI)",
    ],
)
def test_what_only_the_machine_knows_is_unknown(checkout, lines):
    assert not only_call(checkout, f"{lines}\ntest: ; run $(A)").arguments[0].known


def test_a_recipe_has_its_line_and_its_assumptions(checkout):
    call = only_call(checkout, "WHERE ?= t\nUNUSED ?= 1\ntest:\n\t@run $(WHERE) $(MORE)\n")
    assert (call.place.file, call.place.line) == ("Makefile", 4)
    assert set(call.assumed) == {"WHERE", "MORE"}


def test_a_target_that_is_a_folder_may_be_up_to_date(checkout):
    assert not only_call(checkout, "a: ci\n\trun", "make a").certain


def test_a_makefile_that_calls_itself_is_given_up_early(checkout):
    checkout.write("Makefile", "test:\n" + "\t$(MAKE) test\n" * 9)
    traced = followed("make test", checkout)
    assert traced.unread
    assert len(list(traced.commands())) < 1000
    assert not follow_failures(traced, Options()).lost
