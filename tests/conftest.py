import os
import shutil

import pytest
from click.testing import CliRunner
from hypothesis import settings

from apphabit.cli import cli

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture
def run():
    """Run the command in this process, and check its exit status."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def program():
    """Find a program that pip does not install. Without it a test is skipped, but in CI it fails."""

    def program(name):
        path = shutil.which(name)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return program
