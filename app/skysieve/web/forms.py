"""Forms as the request models of services take them."""

from flask import request


def filled_fields() -> dict[str, str]:
    """The posted fields, without those left empty for their default."""
    return {name: value for name, value in request.form.items() if value and name != "csrf_token"}
