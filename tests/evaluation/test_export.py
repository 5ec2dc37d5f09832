import csv
import json

import pytest

from uncertainty_guard.cli import main


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_whichever_separator_is_expected(tmp_path, delimiter):
    row = {"question": "=1+1", "answer": "a;=1+1;", "samples": ["b"], "group": "g\t=4+4\t"}
    row |= {"tags": ["t;=1+1;", "é"], "metadata": {"product": "x;=2+2;", "k;@SUM(1);": "y"}}
    rows, log, table = (tmp_path / name for name in ("rows.jsonl", "log.jsonl", "table.csv"))
    rows.write_text(json.dumps(row))
    assert main(["score", str(rows), "-o", str(log), "--similarity", "jaccard"]) == 0
    assert main(["export", str(log), "-o", str(table)]) == 0
    lines = table.read_text("utf-8-sig").splitlines()
    cells = [cell for line in csv.reader(lines, delimiter=delimiter) for cell in line]
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    assert json.loads(next(csv.DictReader(lines))["tags"]) == ["t;'=1+1;", "é"]
