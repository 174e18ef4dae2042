"""Compile the prediction kernels while the wheel is built, so that the first `predict` need not wait for them.

The machine code suits the building computer's processor and versions of Python and Numba. Anywhere else it is passed
over, and kernels are compiled on first use. HATCH_BUILD_NO_HOOKS=true builds a wheel without it.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_NEEDED = ("numba", "numpy")
# They run side by side. Compiling makes many objects and little garbage, so it is a sixth quicker with no collector.
_PROGRAMS = [
    f"import gc; gc.disable(); from apphabit.prediction import precompiling; precompiling.{function}()"
    for function in ("habit", "the_rest")
]


class PrecompileKernels(BuildHookInterface):
    """Runs `prediction.precompiling`, and puts the machine code that this makes into the wheel."""

    def dependencies(self) -> list[str]:
        """The few of the package's own requirements that prediction imports."""
        return [each for each in self.metadata.core.dependencies if re.split(r"\W", each)[0] in _NEEDED]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Compile, unless the install is editable: its source is about to change."""
        if version == "editable":
            return
        self._compiled = tempfile.TemporaryDirectory()
        paths = filter(None, [str(Path(self.root, "src")), os.environ.get("PYTHONPATH")])
        environment = os.environ | {"NUMBA_CACHE_DIR": self._compiled.name, "PYTHONPATH": os.pathsep.join(paths)}
        runs = [subprocess.Popen([sys.executable, "-c", program], env=environment) for program in _PROGRAMS]
        if any([run.wait() for run in runs]):  # noqa: C419  (every run must be waited for)
            self.app.display_warning("Not all kernels could be compiled now. They will be on first use.")
        build_data["force_include"][self._compiled.name] = "apphabit/native/precompiled"
