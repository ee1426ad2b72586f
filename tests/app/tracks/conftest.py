import csv
import io

import pytest


@pytest.fixture
def listed(cli):
    """Runs `tracks list`, and returns its rows by name."""

    def rows(dataset="night"):
        table = cli("tracks", "list", "--dataset", dataset, "--out", "-").stdout
        return {row["name"]: row for row in csv.DictReader(io.StringIO(table))}

    return rows
