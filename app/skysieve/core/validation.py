"""Pydantic's findings, as one line for users."""

from pydantic import ValidationError


def explain(error: ValidationError) -> str:
    return "; ".join(
        ": ".join([*map(str, problem["loc"]), problem["msg"].removeprefix("Value error, ")])
        for problem in error.errors()
    )
