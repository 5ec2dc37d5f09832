import json
import random
import re

import pytest

from uncertainty_guard.text.layout import read_blocks
from uncertainty_guard.text.outline import read_lines


def read(text):
    return [(block.form, block.text) for block in read_blocks(text)]


def rows(text):
    return [said for form, said in read(text) if form == "row"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_headings_have_their_levels(newline):
    text = "## Fees\nPlans\n===\nIt is free.\n---\n**Extras**\n> # Note\n- Tea\n---"
    lines = read_lines(text.replace("\n", newline))
    assert [(line.form, line.heading_level) for line in lines] == [
        ("heading", 2),
        ("heading", 1),
        ("prose", 0),
        ("heading", 7),
        ("heading", 1),
        ("item", 0),
    ]


@pytest.mark.parametrize(
    "code",
    [
        "```sh\n# list\nls\n```",
        "~~~sh\nls\n~~~",
        "````rst\n```\nx\n```\n````",
        "- ```sh\n  ls\n  ```",
    ],
)
def test_a_fence_ends_where_markdown_ends_it(code):
    assert read(f"Run:\n{code}\nIt is free.") == [
        ("prose", "Run:"),
        ("code", code),
        ("prose", "It is free."),
    ]


@pytest.mark.parametrize("text", ["42.", "1998. A good year.", "> 50", "[1]: It is free."])
def test_what_only_looks_like_a_marker_is_kept(text):
    assert read(text) == [("prose", text)]


@pytest.mark.parametrize(
    "table",
    [
        "| Plan | Fee |\n|-|-|\n| Basic, old | 5 |\n| 2 | 7 |",
        "Plan | Fee\n--- | ---\nBasic, old | 5\n2 | 7",
        'Plan,Fee\n"Basic, old",5\n2,7',
        '```csv\nPlan,Fee\r\n"Basic, old",5\r\n2,7',
        "Plan\tFee\nBasic, old\t5\n2\t7",
    ],
)
def test_a_row_has_the_names_of_its_columns(table):
    assert rows(table) == ["plan: Basic, old; fee: 5", "plan: 2; fee: 7"]


def test_each_table_has_its_own_columns_and_loses_no_cell():
    text = "|| a |\n|--|--|\n| x | 1 | extra |\n\n| b | c |\n|--|--|\n| y \\| z | 2 |"
    assert rows(text) == ["x; a: 1; extra", "b: y \\| z; c: 2"]


@pytest.mark.parametrize("order", [1, -1])
def test_rows_of_json_have_the_names_of_their_columns(order):
    table = dict([("columns", ["plan", "net_fee"]), ("rows", [["A", 5], ["B", None]])][::order])
    blocks = read_blocks(json.dumps([table, {"rows": [[1]]}]))
    cells = [block for block in blocks if not block.text.startswith("columns")]
    said = ["plan: A", "net fee: 5", "plan: B", "net fee: null", "rows: 1"]
    assert [cell.text for cell in cells] == said
    assert cells[0].owner == cells[1].owner != cells[2].owner


def test_prose_between_objects_is_prose_and_an_empty_list_is_a_value():
    assert read('{"a": 1}\nIt is free, always.\n{"hits": []}') == [
        ("field", "a: 1"),
        ("prose", "It is free, always."),
        ("field", "hits: []"),
    ]


def test_every_word_lies_in_one_block():
    parts = [
        *("W", "W.", "W:", "# W", "- W", "1. W", "> W", "    W", "**W**", "| W | W |", "W,W"),
        *("W\tW", "|-|-|", "---", "===", "```", "```W", "```md", "~~~", "```json", "[W]: W"),
        *('{"W": "W"}', '{"W": ', '{"W": []}', "}", "<div>W", "<!-- W -->", "\0W", "- " * 30 + "W"),
        *("Sources:", "<think>W", "</think>"),
    ]
    chance = random.Random(0)
    for _ in range(3000):
        picked = chance.choices(parts, k=chance.randint(1, 8))
        text = "".join(
            part + chance.choice(["\n", "\n", "\n\n", "\r\n", "\r", " "]) for part in picked
        )
        text = text.strip(chance.choice(["", "\n"]))
        blocks = read_blocks(text)
        covered = [at for block in blocks for at in range(block.start, block.end)]
        assert covered == sorted(set(covered)), text
        assert max(covered, default=0) <= len(text), text
        assert {word.start() for word in re.finditer("W", text)} <= set(covered), text
