"""The product as users install it: outside the checkout, from a wheel or a git URL."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import requests
from tests.support import Server, read_rows, write_cutouts

ROOT = Path(__file__).parents[2]


def run(*command, **how):
    return subprocess.check_output(list(map(str, command)), text=True, **how)


@pytest.fixture(params=["wheel", "git"])
def environment(request, tmp_path):
    """A new virtual environment with SkySieve in it, which borrows only the dependencies from this one."""
    source, venv = tmp_path / "source", tmp_path / "venv"
    for path in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / path).exists():
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, source / path)
    if request.param == "git":
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
            run("git", *step, cwd=source)
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "-q"]
    build = ["wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path]
    run(*pip, *build, f"git+{source.as_uri()}" if request.param == "git" else source)
    run(*pip, "--python", venv, "install", "--no-deps", *tmp_path.glob("*.whl"))
    shutil.rmtree(source)
    (site_packages,) = venv.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return venv


def test_score_and_demo_work_when_installed(environment, tmp_path, cutouts):
    python = str(environment / "bin/python")
    assert str(environment) in run(python, "-c", "import skysieve; print(skysieve.__file__)", cwd=tmp_path)
    variables = {"SKYSIEVE_HOME": str(tmp_path / "home")}
    folder = write_cutouts(tmp_path / "in", cutouts[:30])
    table = run(environment / "bin/skysieve", "score", folder, "--out", "-", env=os.environ | variables)
    assert {row["plausible"] for row in read_rows(table)} == {"0", "1"}

    with Server(["demo"], variables, tmp_path / "demo.log", python) as demo, requests.Session() as browser:
        token = re.search(r'name="csrf_token" value="([^"]+)"', browser.get(f"{demo.url}/login").text)[1]
        password = re.search(r"Password: (\S+)", demo.log.read_text())[1]
        browser.post(f"{demo.url}/login", {"username": "demo", "password": password, "csrf_token": token})
        page = browser.get(f"{demo.url}/label")
        assert "/projects/streaks/campaigns/" in page.url
        for asset in re.findall(r'(?:src|href)="(/[^"]+\.(?:js|css))"', page.text):
            assert browser.get(demo.url + asset).ok
