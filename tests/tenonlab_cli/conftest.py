import pytest

from tenonlab_cli.main import main


@pytest.fixture
def refusal(capsys):
    """Runs a command that must be refused as a mistake, and returns what it said."""

    def run(*arguments):
        capsys.readouterr()
        assert main([str(argument) for argument in arguments]) == 2
        return capsys.readouterr().err

    return run
