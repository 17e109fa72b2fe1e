"""The unit test programs as tests of pytest, so that `make test` has one report and shows only a failure's output."""

import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("name", sorted(source.stem for source in Path(__file__).parent.glob("*/test_*.c")))
def test_a_unit_program_passes(pytestconfig, name):
    program = Path(pytestconfig.getoption("daemon")).resolve().parent / "tests/unit" / name
    assert subprocess.run([program], timeout=600, check=False).returncode == 0
