import subprocess
import sys

SLOW = {"transformers", "peft", "sklearn", "scipy", "mlflow", "ray", "matplotlib"}


def test_planning_imports_no_library_that_would_make_a_check_slow():
    program = "import sys, egocast.api.checking, egocast.planning.goals; print(*sys.modules)"
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert not SLOW & set(finished.stdout.decode().split())
