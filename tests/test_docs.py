import re
from pathlib import Path

import click

from skysieve.core.settings import Settings
from skysieve.site.cli import main

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs/commands.md").read_text()


def commands(command, path):
    if isinstance(command, click.Group) and f"`{path} ...`" not in REFERENCE:
        return [
            each for name, child in command.commands.items() for each in commands(child, f"{path} {name}")
        ]
    return [path]


def test_every_command_is_in_the_reference():
    assert [command for command in commands(main, "skysieve") if f"`{command}" not in REFERENCE] == []


def test_the_reference_lists_exactly_the_settings():
    listed = re.findall(r"^\| `SKYSIEVE_(\w+)`", REFERENCE, re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Settings.model_fields)


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.+)", linked.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], (
                    page.name,
                    anchor,
                )
