import pytest

from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity


@pytest.fixture(scope="session")
def scorer():
    return Scorer(resolve_similarity("default"))
