from pathlib import Path

import click

from skysieve.core.errors import Refused
from skysieve.site.terminal import (
    OutputFile,
    open_project,
    paths_argument,
    project_option,
    read_counted,
    report_notes,
    report_rejections,
    write_output,
)


@click.command()
@paths_argument
@click.option("--out", required=True, type=OutputFile(), help="The table to write, or - for standard output.")
@project_option
def find(paths: tuple[Path, ...], out: Path, project_name: str) -> None:
    """List every streak in whole frames, storing nothing."""

    from skysieve.streaks.frames.services import find_streaks, scoring_here

    home, project = open_project(project_name)
    files = read_counted(paths, project, leave_out=out, unit="frames")
    findings = find_streaks(project, files, scoring_here(home, project))
    if not findings.files:
        raise Refused("There are no files to search.")
    write_output(out, findings.table())
    report_notes(findings.notes)
    plausible = sum(candidate.plausible for candidate in findings.candidates)
    click.echo(f"{len(findings.candidates):,} candidates, {plausible:,} of them plausible.", err=True)
    report_rejections(findings.rejections)


COMMANDS = [find]
