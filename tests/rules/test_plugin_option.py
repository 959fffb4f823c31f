import pytest


@pytest.mark.parametrize(
    ("plugin", "fault"),
    [
        ({"docker#v5.13.0": {"image": "a", "environments": ["A"]}}, 'did you mean "environment"'),
        ({"docker#v5.13.0": {"volumes": "a:b"}}, "needs a list"),
        ({"docker#v5.13.0": {"environment": {"A": "1"}}}, "needs a list"),
        ({"docker#v5.13.0": {"privileged": "yes"}}, "true or false"),
        ({"docker#v5.13.0": {"soft_fail": True}}, "field of the step"),
        ({"docker#v9.0.0": {"imge": "a"}}, 'did you mean "image"'),
        ({"docker-compose#v5.2.0": {"image-repository": "a"}}, "no option"),
        ({"artifacts": {"uploads": "a"}}, 'did you mean "upload"'),
        ({"https://github.com/buildkite-plugins/ecr-buildkite-plugin.git": {"x": 1}}, "no option"),
        ({"junit-annotate#v2.4.1": {"artifacts": ["a", "b"]}}, "a single value"),
        ({"own/a#v1": {"own/b#v1": None, "files": "a"}}, "own/b#v1 is indented into"),
        ({"own/a#v1": None, "files": "a"}, 'takes "files" for a plugin'),
        ({"own/a#v1": {"files": None}}, "has no value"),
    ],
)
@pytest.mark.parametrize("spelling", [list, dict])
def test_an_option_that_does_not_reach_the_plugin(said, plugin, fault, spelling):
    step = {"command": "make", "plugins": [plugin] if spelling is list else plugin}
    [message] = said("plugin-option", step)
    assert fault in message


@pytest.mark.parametrize(
    "plugin",
    [
        {"ecr#v2.0.0": {"account_ids": 1, "login": "true"}},
        {"docker#v5.99.0": {"a-later-option": True, "privileged": "$ROOT"}},
        {"docker#0d9b114b": {"volumes": "a:b", "an-old-option": 1}},
        {"docker#v1.4.0": {"volumes": "a:b"}},
        {"docker-compose#v4.16.0": {"image-repository": "a"}},
        {"someone/docker#v1.0.0": {"anything": 1}},
        "docker-login#v3.0.0",
    ],
)
def test_options_that_are_right_or_cannot_be_judged(said, plugin):
    assert said("plugin-option", {"command": "make", "plugins": [plugin]}) == []


def test_a_catalogues_plugin_is_reported_at_its_line(check):
    [finding] = check(
        """
        jobs:
          a:
            commands: make
            plugins:
              - artifacts#v1.9.0:
                  uplod: a.log
        """
    )
    assert (finding.rule, finding.line) == ("plugin-option", 7)
