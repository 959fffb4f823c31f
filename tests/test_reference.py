"""The generated parts of docs/reference agree with the source. `make docs` rewrites them."""

import pytest

from docs import generate
from pipegen.cli.commands import COMMANDS


def names_in_parts(kind):
    text = "".join(page.read_text(encoding="utf-8") for page in generate.PAGES)
    return [name for _, each, name in generate.PART.findall(text) if each == kind]


@pytest.mark.parametrize("page", generate.PAGES, ids=lambda page: page.name)
def test_a_page_is_up_to_date(page):
    assert page.read_text(encoding="utf-8") == generate.regenerated(page), "run `make docs`"


def test_every_key_is_listed_once():
    listed = " ".join(names_in_parts("keys")).split()
    assert sorted(listed) == sorted(generate.catalogue_models())


def test_every_command_and_option_is_listed_once():
    assert names_in_parts("command") == list(COMMANDS)
    assert sorted(names_in_parts("options")) == sorted(generate.shared_groups())


def test_a_shared_group_has_the_same_options_in_each_command():
    for title, commands in generate.shared_groups().items():
        groups = (generate.option_groups(command)[title] for command in commands)
        assert len({generate.options_table(group) for group in groups}) == 1, title


def test_a_new_rule_gets_a_section_and_notes_are_kept():
    page = f"# Rules\n{generate.RULES_HEADING}\n### no-timeout\n\nOutdated.\n\nA note.\n"
    result = generate.with_rules(page)
    assert "**Warning.** A job without `timeout_in_minutes`.\n\nA note.\n" in result
    assert "\n### dead-path\n\n**Error.** " in result
    with pytest.raises(SystemExit, match="no-time, which is no rule"):
        generate.with_rules(page.replace("no-timeout", "no-time"))
