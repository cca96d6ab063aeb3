"""The help's examples, and shell completion."""

import re
import shlex

import pytest
import typer

from quicrig.cli.app import app

MAIN = typer.main.get_command(app)


@pytest.mark.parametrize("name", ["", *MAIN.commands])
def test_each_command_has_an_example_with_options_that_exist(name):
    command = MAIN.commands.get(name, MAIN)
    examples = re.findall(r"Example: quicrig (.*)", f"{command.help}\n{command.epilog}")
    assert examples
    for words in map(shlex.split, examples):
        assert name in ("", words[0])
        used = MAIN
        while hasattr(used, "commands"):
            used = used.commands[words.pop(0)]
        own = words[: words.index("--")] if "--" in words else words
        options = {option for parameter in used.params for option in parameter.opts}
        assert {word for word in own if word.startswith("-")} <= options


@pytest.mark.parametrize(
    ("line", "offered"), [("co", "compare"), ("list pro", "profiles"), ("run --sha", "--shard")]
)
def test_bash_completes_commands_choices_and_options(monkeypatch, capsys, line, offered):
    monkeypatch.setenv("_QUICRIG_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"quicrig {line}")
    monkeypatch.setenv("COMP_CWORD", str(len(line.split())))
    with pytest.raises(SystemExit):
        app(prog_name="quicrig")
    assert capsys.readouterr().out.split() == [offered]
