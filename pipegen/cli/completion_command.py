"""Print a script that completes commands and options. It never starts pipegen, so it is instant.

pipegen completion > ~/.local/share/bash-completion/completions/pipegen

In zsh, source the file after `autoload -U compinit bashcompinit; compinit; bashcompinit`.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from pipegen.cli.commands import COMMANDS, command_parser
from pipegen.cli.output import write_result

_SCRIPT = """\
_pipegen() {{
  local word command= words= current=${{COMP_WORDS[COMP_CWORD]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in {pattern}) command=$word; break ;; esac
  done
  case "$command ${{COMP_WORDS[COMP_CWORD-1]}} $current" in
    *" -C "*) ;;
    " "*) words="{commands} --example --help --version" ;;
{cases}
  esac
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _pipegen pipegen
"""


def add_arguments(parser: ArgumentParser) -> None:
    """This command has no options."""


def run(args: Namespace) -> int:
    cases = "\n".join(f"    {case}" for name in COMMANDS for case in _cases(name))
    write_result(
        _SCRIPT.format(pattern="|".join(COMMANDS), commands=" ".join(COMMANDS), cases=cases)
    )
    return 0


def _cases(command: str) -> Iterator[str]:
    actions = command_parser(command)._actions  # argparse has no public way to list them
    for action in actions:
        for option in action.option_strings if action.choices else ():
            yield f'"{command} {option} "*) words="{" ".join(action.choices or ())}" ;;'
    options = (option for action in actions for option in action.option_strings)
    yield f'"{command} "*" -"*) words="{" ".join(options)}" ;;'
