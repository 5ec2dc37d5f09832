import pytest
from evaluation.builders import traffic, write_log


@pytest.fixture
def log(tmp_path):
    """Writes records to a log, and gives its path."""
    return lambda records, name="log.jsonl": write_log(tmp_path / name, records)


@pytest.fixture(scope="session")
def labelled_log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("logs") / "labelled.jsonl", traffic(600))
