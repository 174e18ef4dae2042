"""The manual's examples run, and its links lead somewhere."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import pytest

import apphabit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def output_of(script, folder):
    """Run Python. Whatever it leaves running, such as a server, ends with it."""
    (folder / ".curlrc").write_text('fail-with-body\nnoproxy = "*"\nipv4\n')
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CURL_HOME": str(folder),
        # Java's full compiler would take longer than these small jobs.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
    }
    with TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, "-c", script], cwd=folder, env=environment, stdout=output, stderr=output, process_group=0
        )
        try:
            status = process.wait()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        printed = output.read()
    assert status == 0, printed
    return printed


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, program):
    """A line that starts with `#>`, or `# >` in Python, is something that an example must print."""
    apphabit.simulate(users=8, days=7).launches.write_csv(tmp_path / "launches.csv")
    # One program, so that a Python example sees the names of those before it.
    steps = [
        code if language == "python" else f"subprocess.run(['bash', '-euc', {code!r}], check=True)"
        for language, code in examples(page)
    ]
    script = re.sub(r"(--port |localhost:)8000\b", rf"\g<1>{free_port()}", "\n".join(["import subprocess", *steps]))
    for word, needed in {"curl ": "curl", "spark": "java"}.items():
        if word in script:
            program(needed)
    printed = output_of(script, tmp_path)
    for expected in re.findall(r"^# ?> (.*)", page.read_text("utf-8"), re.MULTILINE):
        assert expected in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
