import os
import subprocess
import sys

from tests.support import write_files

from skysieve_ml import machine


def output_of(script, **variables):
    return subprocess.check_output([sys.executable, script], env=os.environ | variables, text=True).strip()


def test_a_kernel_compiles_where_no_cache_can_be_written(tmp_path):
    script = "from skysieve_ml.orbits.dynamics.compiling import compiled\n"
    script += "@compiled\ndef twice(x):\n    return 2 * x\nprint(twice(21))"
    # Files stand where the folders would go, which stops even root.
    write_files(tmp_path, {"script.py": script, "__pycache__": ""})
    nowhere = {"HOME": os.devnull, "XDG_CACHE_HOME": os.devnull, "NUMBA_CACHE_DIR": ""}
    assert output_of(tmp_path / "script.py", **nowhere) == "42"


def test_a_process_counts_only_the_cores_that_it_may_use(tmp_path):
    script = "import os\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    script += "from skysieve_ml.machine import usable_cores\nprint(usable_cores())"
    assert output_of(write_files(tmp_path, {"script.py": script}) / "script.py") == "1"


def test_a_gpu_that_keras_cannot_use_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "has_gpu", lambda: False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert machine.training_device() == "the processor"
    (tmp_path / "nvidia-smi").touch(0o755)
    assert "skysieve[gpu]" in machine.training_device()
