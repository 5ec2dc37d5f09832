import runpy
from pathlib import Path

import pytest

from uncertainty_guard import Policy

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples" / "calibrate.py"


def test_from_a_logged_chain_to_a_guard_with_its_policy(tmp_path, capsys):
    runpy.run_path(str(EXAMPLE))["main"](tmp_path)
    *_, easy, hard = capsys.readouterr().out.splitlines()
    threshold = f"the threshold {Policy.load(tmp_path / 'policy.json').threshold:.3g}"
    assert "accept" in easy
    assert f"within {threshold}" in easy
    assert "abstain" in hard
    assert "<h1>What the guard stops" in (tmp_path / "report.html").read_text(encoding="utf-8")
