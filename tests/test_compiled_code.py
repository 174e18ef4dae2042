import os
import subprocess
import sys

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
