"""Starting Spark, and finding it."""

import os
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pyspark
from py4j.protocol import Py4JError  # type: ignore[import-untyped]
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from apphabit.errors import ApphabitError

FAILURES = (PySparkException, Py4JError)
_LOOPBACK = "127.0.0.1"
_NAMED_ERROR = re.compile(r"^(?:: |Caused by: )?[\w.$]*?(\w+(?:Error|Exception): .*)", re.MULTILINE)
_QUIET = Path(__file__).with_name("quiet.properties")


def cause_of(failure: Exception) -> str:
    """What went wrong in Spark, without the stacks of Java and Python. The first cause is the last that they name."""
    return str((_NAMED_ERROR.findall(str(failure)) or [failure])[-1]).partition("\n")[0]


@cache
def _java_scratch() -> TemporaryDirectory[str]:
    """Spark's own scratch files are readable by anyone, and hold the log. Java outlives a session, and so does this."""
    return TemporaryDirectory(prefix="apphabit-", ignore_cleanup_errors=True)


@contextmanager
def session(master: str, config: Mapping[str, str] | None = None) -> Iterator[SparkSession]:
    """A session for the length of a job. With a local master it listens on loopback only.

    A session that is running already is used as it is, and left running.
    """
    if not master.startswith(("local", "yarn", "spark://", "k8s://")):
        raise ApphabitError(f"{master!r} is no Spark master. Give 'local[*]', yarn, spark://HOST:PORT or k8s://URL.")
    if running := SparkSession.getActiveSession():
        yield running
        return
    # PySpark says so at every step, although no pandas table is ever made here.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    java = {"log4j2.configurationFile": _QUIET.as_uri(), "java.io.tmpdir": Path(_java_scratch().name).as_posix()}
    settings = {
        "spark.driver.defaultJavaOptions": " ".join(f'"-D{name}={value}"' for name, value in java.items()),
        # The folder user=007 is not the person 7.
        "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
        "spark.ui.showConsoleProgress": str(sys.stderr.isatty()),
        # Spark runs a task on each core already.
        "spark.executorEnv.POLARS_MAX_THREADS": "1",
        "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
    }
    if master.startswith("local"):
        settings |= {"spark.driver.host": _LOOPBACK, "spark.driver.bindAddress": _LOOPBACK, "spark.ui.enabled": "false"}
        os.environ["SPARK_LOCAL_IP"] = os.environ["SPARK_LOCAL_HOSTNAME"] = _LOOPBACK
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        # `local-cluster` starts its executors from here.
        os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
    try:
        spark = SparkSession.builder.master(master).appName("apphabit").config(map={**settings, **(config or {})})
        started = spark.getOrCreate()
    except FAILURES as error:
        raise ApphabitError(
            f"Spark did not start ({cause_of(error)}). It needs Java 17 or later, and a master such as 'local[*]'."
        ) from None
    try:
        yield started
    except FAILURES as error:
        raise ApphabitError(f"Spark failed: {cause_of(error)}") from error
    finally:
        started.stop()


def active() -> SparkSession:
    """The session that is running."""
    if running := SparkSession.getActiveSession():
        return running
    raise ApphabitError("No Spark session is running. Start one, as in: with apphabit.spark.session('local[*]'): ...")
