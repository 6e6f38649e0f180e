"""A Spark session for the length of one command, with its failures put into plain words."""

import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from otel_promises._model.errors import InputError
from otel_promises._store import disk
from otel_promises._store.cache import cache_files
from otel_promises._store.store import Store

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# Spark would merge small partitions, which here take minutes to work through.
_DEFAULTS = {"spark.ui.enabled": "false", "spark.log.level": "OFF", "spark.sql.adaptive.enabled": "false"}
_ON_ONE_MACHINE = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
_LAST_LINE_OF_A_TRACEBACK = re.compile(r"^[\w.]+(?:Error|Exception)\b.*", re.MULTILINE)


@contextmanager
def open_session(master: str, options: Mapping[str, str]) -> Iterator["SparkSession"]:
    if not importlib.util.find_spec("pyspark"):
        raise InputError("pyspark is not installed; it comes with the extra `otel-promises[spark]`")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise InputError("Spark needs Java 17 or later, and there is no `java` on PATH and no JAVA_HOME")
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    if is_local := master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", options.get("spark.pyspark.python", sys.executable))
    properties = _DEFAULTS | {"spark.ui.showConsoleProgress": str(sys.stderr.isatty()).lower()}
    properties |= {**(_ON_ONE_MACHINE if is_local else {}), **options}
    builder = SparkSession.Builder().master(master).appName("otel-promises")
    try:
        with builder.config(map=dict(properties)).getOrCreate() as spark:
            yield spark
    except (Py4JError, PySparkException) as error:
        raise InputError(f"Spark failed: {_describe_failure(error)}") from None


@contextmanager
def open_shared_folder(spark: "SparkSession", store: Store) -> Iterator[Path]:
    """A scratch folder in the store, once the executors have shown that they see it and have the same analyzer."""
    folder = store.table.make_draft_path().with_name(disk.make_name("spark"))
    folder.mkdir()
    try:
        context = spark.sparkContext
        expected = folder, cache_files.hash_analyzer_source()
        context.parallelize([expected] * context.defaultParallelism).foreach(check_executor)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def check_executor(expected: tuple[Path, str]) -> None:
    """Raise unless this executor sees the driver's scratch folder and has the same analyzer."""
    folder, analyzer = expected
    if not folder.is_dir():
        raise InputError(f"an executor does not see {folder.parent.parent}; mount the store at the same path on all")
    if analyzer != cache_files.hash_analyzer_source():
        raise InputError("an executor has another version of otel-promises than the driver")


def _describe_failure(error: Exception) -> str:
    text = str(error)
    lines = _LAST_LINE_OF_A_TRACEBACK.findall(text)
    ours = next((line.partition(": ")[2] for line in lines if line.startswith(f"{InputError.__module__}.")), None)
    if "ModuleNotFoundError" in text and not ours:
        return "an executor's Python lacks otel-promises; install it there, or name another in PYSPARK_PYTHON"
    return str(ours or " ".join(dict.fromkeys(lines or text.strip().split("\n")[:2])))[:600]
