import re
import subprocess
import sys
from pathlib import Path

from tests.support.installation import Installation

ROOT = Path(__file__).parents[2]


def read_shell_examples(name):
    return re.findall(r"(?s)```sh\n(.*?)```", (ROOT / name).read_text())


def test_the_examples_work_and_are_the_same_in_chinese(tmp_path):
    start_example, usage_example = read_shell_examples("README.md")
    assert start_example == "make run\n" and read_shell_examples("README.zh.md") == [start_example, usage_example]
    with Installation(tmp_path) as installation:
        process = installation.start_all_services()
        script = usage_example.replace(".venv/bin/python", sys.executable).replace(":8000", f":{installation.port}")
        output = subprocess.check_output(
            ["bash", "-e", "-c", script], cwd=ROOT, env=installation.environment, text=True
        )
        process.terminate()
        process.wait(30)
    assert "花生" in output.partition('"results"')[2]
