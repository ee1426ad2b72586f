"""Schemathesis on every endpoint. SKYSIEVE_TEST_EXAMPLES sets how many requests each gets."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks
from tests.app.uploading import upload
from tests.support import noise

EXAMPLES = int(os.environ.get("SKYSIEVE_TEST_EXAMPLES", 3))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# Most requests should get past "not found", to the code behind it.
EXISTING = {"project": ["streaks", "zoo", "orbits"], "dataset": ["night"], "name": ["other"]}
# It would fetch the catalogue from outside.
LEFT_OUT = "fetch"


def test_no_request_gives_a_server_error_or_departs_from_the_spec(api, app, cli):
    boss = api("boss", "admin")
    api("other", "scanner")
    boss.post("/api/v1/projects", json={"name": "zoo", "classes": ["a", "b"]})
    for project in ("streaks", "zoo"):
        files = {"keep/a.jpg": noise(1), "a/b.jpg": noise(2), "c.jpg": noise(3)}
        upload(boss, files, project=project, folder_labels="true")
    cli("campaign", "create", "--dataset", "night", "--size", 2)
    headers = {"Authorization": boss.environ_base["HTTP_AUTHORIZATION"]}
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", app, headers=headers)
    schema.validate()
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 40

    failures = []
    # What deletes goes last, and the test's own token stays.
    for operation in sorted(
        operations,
        key=lambda each: (each.method == "delete" or "withdraw" in each.path, "token" in each.path),
    ):
        if LEFT_OUT in operation.path:
            continue
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(st.one_of(modes), st.randoms(use_true_random=False))
        def try_it(case, random):
            for name in case.path_parameters or ():
                if random.random() < 0.9:
                    case.path_parameters[name] = random.choice(
                        EXISTING.get(name, ["1"] if name != "token_id" else ["2"])
                    )
            case.call_and_validate(headers=headers, checks=CHECKS)

        try:
            try_it()
        except BaseException as error:
            failures.append(f"{operation.label}: {error!r} {getattr(error, 'message', '')}"[:1500])
    if failures:
        pytest.fail("\n\n".join(failures))
