"""The `skysieve` command."""

import atexit
import gc
from typing import Any

import click

from skysieve.core.errors import NotFound, Refused
from skysieve.core.features import modules_named
from skysieve.site.terminal import PROJECT_ASSUMED


class _OneLineErrors(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except Exception as error:
            if line := _explain(error):
                if isinstance(error, NotFound) and ctx.meta.get(PROJECT_ASSUMED):
                    line += " If you meant another project, name it with --project."
                raise click.ClickException(line) from error
            raise


def _explain(error: Exception) -> str | None:
    if isinstance(error, Refused | OSError):
        return str(error)
    from pydantic import ValidationError
    from sqlalchemy.exc import ArgumentError, DatabaseError

    from skysieve.core.validation import explain

    if isinstance(error, ValidationError):
        return explain(error)
    if isinstance(error, DatabaseError | ArgumentError):
        return f"The database cannot be used: {str(getattr(error, 'orig', error)).splitlines()[0]}"
    return None


@click.group(
    cls=_OneLineErrors,
    commands=[command for feature in modules_named("commands") for command in feature.COMMANDS],
)
@click.version_option(package_name="skysieve")
def main() -> None:
    """Score, label and retrain for asteroid surveys. State lives in SKYSIEVE_HOME."""
    # At Python's default of 700 new objects, the collector keeps walking the modules as they are imported,
    # and then each chunk's rows, none of which is garbage.
    gc.set_threshold(50_000)
    # Nor need it walk them all again as the process ends, which takes a tenth of a short command's time.
    atexit.register(gc.freeze)
