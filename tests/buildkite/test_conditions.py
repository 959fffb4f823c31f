import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipegen.buildkite.build import Build
from pipegen.buildkite.conditions import ConditionError, condition_fault, holds
from tests.support.paths import vectors

PUSH = Build().with_overrides(branch="main", source="webhook")


def build_of(context):
    """The environment that a job of the recorded build would have."""
    build, pull_request = context["Build"], context["Build"].get("PullRequest", {})
    facts = {
        "PIPELINE_SLUG": context["Pipeline"]["Slug"],
        "PIPELINE_DEFAULT_BRANCH": context["Pipeline"]["DefaultBranch"],
        "BUILD_NUMBER": str(build["Number"]),
        "PULL_REQUEST": pull_request.get("ID", "false"),
        "PULL_REQUEST_BASE_BRANCH": pull_request.get("BaseBranch", ""),
        "PULL_REQUEST_LABELS": ",".join(pull_request.get("Labels", ())),
        "PULL_REQUEST_DRAFT": "true" if pull_request.get("Draft") else "",
        **{name.upper(): build.get(name, "") for name in ("Branch", "Source", "Message", "Tag")},
    }
    own = {f"BUILDKITE_{name}": value for name, value in facts.items()}
    return Build(own | context.get("BuildEnv", {}))


def outcome(text, build):
    try:
        return holds(text, build)
    except ConditionError:
        return "error"


def test_agrees_with_buildkites_evaluator(shared):
    recorded = vectors("conditionals")
    for case in recorded["cases"]:
        for name, expected in case["results"].items():
            build = build_of(recorded["contexts"][name])
            assert outcome(case["input"], build) == expected.get("result", "error"), (case, name)
            is_static = expected.get("error_kind", "evaluation") != "evaluation"
            assert bool(condition_fault(case["input"])) == is_static, case


@pytest.mark.parametrize(
    "text",
    [
        'build.branch == "main" && (build.tag == null || false)',
        "build.pull_request.labels == null && !build.pull_request.draft",
        "!(build.pull_request.labels != null && build.pull_request.labels includes /^gpu/)",
        'false ? false : true ? build.source == "webhook" : false',
        r'"a\tb\x41\101\$X" == ' + "'a\tbAA$X'",
        r"""'it\'s' == "it's" """,
        '"${UNSET:-other}" == "other" && $UNSET == ""',
        r"'a{b' =~ /a{b/ && 'A1' =~ /(?i)^[[:alpha:]]\d\z/ && ']' =~ /[]]/",
        r'"v1\n" !~ /1$/ && "a$" =~ /a[$]$$/',
        "'ab' !~ /ax{e<=1}/",
        " || ".join(["false"] * 2000) + " || true",
        "(" * 60 + "true" + ")" * 60,
    ],
    ids=lambda text: text[:40],
)
def test_true_on_a_push(text):
    assert holds(text, PUSH) is True


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('build.brnch == "main"', 'did you mean "build.branch"?'),
        ("build.branch == main", 'unknown variable "main"'),
        ('build.source == "scheduled"', 'did you mean "schedule"?'),
        ("true and true", "write &&"),
        ('build.branch = "main"', "write =="),
        ('build.branch == "main', "never closed"),
        ("(true", "ends too soon; expected )"),
        ("build.pull_request.id == 7", "compare a string (build.pull_request.id) and a number (7)"),
        ('build.env("BUILDKITE_SOURCE") == "ui"', "use build.source"),
        ('build.env("A", "B") == ""', "one variable"),
        ('true || build.env("X")', '|| needs a boolean, but build.env("X") is a string'),
        ('build.state == "failed"', "only in the condition of a notification"),
        ("build.branch =~ /a++/", "possessive"),
        ("build.branch =~ /(?R)/", "Buildkite refuses"),
        ("build.branch =~ /(a/", "is not valid"),
        ("build.branch =~ /((a{999}){999}){999}/", "over the limit"),
        (" || ".join(["build.branch =~ /a{9999}/"] * 3), "over the limit"),
        ("build.branch =~ /[" + "abcdefg" * 1000 + "]{15000}/i", "over the limit"),
        ("build.branch =~ /" + "(" * 999 + ")" * 999 + "/", "nested deeper"),
        ("(" * 5000 + "true" + ")" * 5000, "nested deeper"),
        ("!" * 5000 + "true", "nested deeper"),
        ("true" + "==true" * 2000, "nested deeper"),
        ("true?true:" * 1000 + "true", "nested deeper"),
        ("true " * 9000, "over the limit"),
        ("build.number == " + "9" * 5000, "unexpected 999"),
    ],
    ids=lambda text: text[:40],
)
def test_faults_are_explained(text, message):
    assert message in condition_fault(text)


def test_notifications_have_more_variables():
    text = 'build.state == "failed" && step.outcome != "passed"'
    assert condition_fault(text, notification=True) is None
    assert "never" in condition_fault('build.state == "broken"', notification=True)


def test_what_only_the_server_knows_is_valid_but_is_not_guessed():
    assert condition_fault("build.creator.verified") is None
    with pytest.raises(ConditionError, match="does not tell a job"):
        holds("true || build.creator.verified", PUSH)


def test_matching_is_cut_off():
    build = PUSH.with_overrides(env={"BUILDKITE_MESSAGE": "a" * 200 + "!"})
    with pytest.raises(ConditionError, match="over the limit"):
        holds("build.message =~ /^(a|aa)+$/", build)


@pytest.mark.parametrize(
    ("theirs", "base", "branch"),
    [
        ("https://example.invalid/someone/app.git", "main", "someone:main"),
        ("https://example.invalid/someone/app.git", "stable", "someone:main"),
        ("", "main", "fork:main"),
        ("https://example.invalid/Team/app", "stable", "main"),
    ],
)
def test_a_forks_main_is_not_ours(theirs, base, branch):
    env = {
        "BUILDKITE_REPO": "git@example.invalid:team/app.git",
        "BUILDKITE_PULL_REQUEST_REPO": theirs,
        "BUILDKITE_PULL_REQUEST_BASE_BRANCH": base,
    }
    build = PUSH.with_overrides(pull_request="7", env=env)
    assert holds(f'build.branch == "{branch}" && env("BUILDKITE_BRANCH") == "{branch}"', build)


WORDS = [
    *("build.branch", "build.tag", "build.number", "build.pull_request.labels", "env(", "null"),
    *("true", "1", '"a"', "'", '"', "/a/", "$A", "${A", "}", "\\", "//", "\n", " includes "),
    *("==", "!=", "=~", "!~", "&&", "||", "!", "?", ":", ",", "(", ")", "[", "]"),
]
PATTERN_PIECES = [*"a()[]{}|*+?^$.,-:\\019ipPNxuLgk<>=!#", "(?", "{2}", "[:alpha:]", "\ud800"]


def joined(pieces):
    return st.lists(st.sampled_from(pieces), max_size=10).map("".join)


@settings(max_examples=300)
@given(joined(WORDS) | joined(PATTERN_PIECES).map("build.branch =~ /{}/i".format))
@example('(true ? null : /a/) == null && "a" =~ (true ? null : /a/)')
@example("[build.tag] includes /a/")
def test_any_text_is_answered_or_refused(text):
    result = outcome(text, PUSH)
    assert result == "error" if condition_fault(text) else result in (True, False, "error")
