import subprocess
import sys

from skysieve_ml.imaging.images import decode
from skysieve_ml.streaks import ensemble, simulate


def test_the_command_makes_an_ensemble_that_scores(tmp_path):
    command = [sys.executable, "-m", "skysieve_ml.streaks.starter", "--effort", "0.001", "--out", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "tensorflow" not in result.stderr.lower()
    assert "absl" not in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in ensemble.STARTER.iterdir()}
    scores = ensemble.load(tmp_path).score([decode(simulate.example("asteroid", 0).jpeg)])
    assert 0 < scores.verdict[0] < 1
