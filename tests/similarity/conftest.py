import pytest

from uncertainty_guard.similarity.catalog import resolve_similarity


@pytest.fixture(scope="session")
def default():
    similarity = resolve_similarity("default", "cpu")
    similarity.load()
    return similarity


@pytest.fixture
def agreement(default):
    return lambda first, second, question="": default.compare([(first, second)], question).values[0]
