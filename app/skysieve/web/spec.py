"""What the OpenAPI description says of every endpoint alike."""

from typing import Any

_FAILURE = {
    "type": "object",
    "required": ["message", "detail"],
    "properties": {
        "message": {"type": "string", "description": "One line for the user."},
        "detail": {"type": "object", "description": "For invalid input, what is wrong with each field."},
    },
}
_FAILURES = {
    "400": "The request cannot be met as it is.",
    "401": "There is no valid token or login.",
    "403": "The caller's role does not allow it.",
    "404": "There is no such thing.",
    "409": "It conflicts with what is stored.",
    "413": "The request is over a limit.",
    "422": "A field is missing or invalid.",
}


def complete(spec: Any) -> Any:
    """Add the token, the one shape of failure, required bodies, short operation ids, and ids as strings."""
    failure = {"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}}
    schemas = spec["components"]["schemas"]
    for replaced in ("HTTPError", "ValidationError"):
        schemas.pop(replaced, None)
    schemas["Failure"] = _FAILURE
    for operations in spec["paths"].values():
        for operation in operations.values():
            # From APIFlask's "post_campaign_api_create" to "campaign_create".
            operation["operationId"] = operation["operationId"].partition("_")[2].replace("_api_", "_", 1)
            for status, meaning in _FAILURES.items():
                operation["responses"][status] = {"description": meaning, "content": failure}
            if "requestBody" in operation:
                operation["requestBody"]["required"] = True
                if form := operation["requestBody"]["content"].get("multipart/form-data"):
                    _drop_nulls(schemas[form["schema"]["$ref"].rpartition("/")[2]])
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path" and parameter["schema"].get("type") == "integer":
                    parameter["schema"] = {"type": "string", "pattern": "^[0-9]{1,18}$"}
    return {**spec, "security": [{"token": []}]}


def _drop_nulls(form: dict[str, Any]) -> None:
    """A form cannot send a null, and Swagger UI offers a text box for a file that may be one."""
    for field in form["properties"].values():
        if "anyOf" in field and field.get("default") is None:
            field.update(field.pop("anyOf")[0])
            field.pop("default", None)
