"""The `skysieve` command."""

from typing import Any

import click

from skysieve.accounts.commands import token, user
from skysieve.campaigns.commands import campaign
from skysieve.demo.commands import demo
from skysieve.ensembles.commands import promote, score, train
from skysieve.errors import Refused
from skysieve.imports.commands import import_
from skysieve.jobs.commands import worker
from skysieve.labels.commands import labels
from skysieve.web.commands import serve


class _OneLineErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except Exception as error:
            if line := _explain(error):
                raise click.ClickException(line) from error
            raise


def _explain(error: Exception) -> str | None:
    if isinstance(error, Refused | OSError):
        return str(error)
    from pydantic import ValidationError
    from sqlalchemy.exc import ArgumentError, OperationalError

    from skysieve.validation import explain

    if isinstance(error, ValidationError):
        return explain(error)
    if isinstance(error, OperationalError | ArgumentError):
        return f"The database cannot be used: {str(getattr(error, 'orig', error)).splitlines()[0]}"
    return None


@click.group(
    cls=_OneLineErrors,
    commands=[campaign, demo, import_, labels, promote, score, serve, token, train, user, worker],
)
@click.version_option(package_name="skysieve")
def main() -> None:
    """Score, label and retrain for asteroid surveys. State lives in SKYSIEVE_HOME."""
