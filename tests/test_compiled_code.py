import os
import shutil
import subprocess
import sys
from pathlib import Path

import apphabit

FIT_AND_REPLAY = """
import hashlib, apphabit
model = apphabit.fit(apphabit.simulate(users=8, days=3), from_scratch=True)
print(hashlib.sha256(model.method.vector).hexdigest(), [model.predict(user, k=20) for user in model.users])
"""


def test_the_first_run_gives_what_later_runs_give(tmp_path):
    def run():
        fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run([sys.executable, "-c", FIT_AND_REPLAY], env=fresh, capture_output=True, check=True).stdout

    compiling = run()
    assert any(tmp_path.rglob("*.nbc"))
    assert run() == compiling


def test_an_upgrade_of_a_kernels_callee_takes_effect(tmp_path):
    package = tmp_path / "apphabit"
    shutil.copytree(Path(apphabit.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "caller.py").write_text(
        "from apphabit.callee import value\nfrom apphabit.native import kernel\n"
        "@kernel\ndef ask():\n    return value()\nprint(ask())"
    )
    for value in ("1", "22"):
        (package / "callee.py").write_text(f"from apphabit.native import step\n@step\ndef value():\n    return {value}")
        assert subprocess.check_output([sys.executable, "-m", "apphabit.caller"], cwd=tmp_path).split() == [
            value.encode()
        ]
