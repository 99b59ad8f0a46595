"""The reference of commands, which scripts/cli_reference.py writes from the argument parser."""

import re

import pytest

from linkmatrix.cli import COMMANDS, main
from scripts.cli_reference import PAGE, render

OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")


def test_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == render(), (
        "docs/reference/cli.md is out of date; run `python scripts/cli_reference.py`"
    )


def section(page, title):
    return re.search(rf"(?ims)^#+ {title}\n(.*?)(?=^#|\Z)", page)[1]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_and_its_shared_groups_list_the_options_of_its_help(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    in_help = re.findall(r"^  (-.*?)(?:  |$)", capsys.readouterr().out, re.MULTILINE)

    page = render()
    text = section(page, command)
    for title in re.findall(r"\[(\w+ options)\]", text):
        text += section(page, title)
    on_page = re.findall(r"^\| `(.*?)` \|", text, re.MULTILINE)

    listed = ["-h", "--help", *OPTION.findall(" ".join(on_page))]
    assert sorted(listed) == sorted(OPTION.findall(" ".join(in_help)))
