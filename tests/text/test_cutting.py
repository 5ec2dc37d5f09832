import re

import pytest

from uncertainty_guard.text.cutting import Cut, edited


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("One is here. Two is BAD. Three is here.", "One is here. Three is here."),
        ("One is BAD. Two is here.\n\nThree is BAD.", "Two is here."),
        ("One is here.\n\nTwo is BAD.\n\nThree is here.", "One is here.\n\nThree is here."),
        (
            "Tea is hot. You get a BAD voucher. It lasts a year. Milk is cold.",
            "Tea is hot. Milk is cold.",
        ),
        ("Tea is hot. You get a BAD voucher. You can use it online.", "Tea is hot."),
        ("Ann is a vet. She is BAD. She lives in Oslo.", "Ann is a vet. She lives in Oslo."),
        ("Tea is hot. Ice is BAD. However, milk is cold.", "Tea is hot. Milk is cold."),
        (
            "Tea is hot.\n\nAlso sold:\n- BAD\n- BAD too\n\nMilk is cold.",
            "Tea is hot.\n\nMilk is cold.",
        ),
        (
            "Tea is hot.\n\n## Ice\n\nIce is BAD.\n\n## Milk\n\nMilk is cold.",
            "Tea is hot.\n\n## Milk\n\nMilk is cold.",
        ),
        ("We sell three drinks:\n1. Tea\n2. BAD\n3. Milk", "We sell some drinks:\n1. Tea\n2. Milk"),
        (
            "Over 5 years we sold:\n- Tea\n- BAD\n\nAsk us.",
            "Over 5 years we sold:\n- Tea\n\nAsk us.",
        ),
        ("- Tea\n- BAD\n  - small\n  - large\n- Milk", "- Tea\n- Milk"),
        ("| a | b |\n|---|---|\n| BAD | 1 |\n| tea | 2 |", "| a | b |\n|---|---|\n| tea | 2 |"),
        ("Tea is hot.\n\n| a | b |\n|---|---|\n| BAD | 1 |", "Tea is hot."),
        ("Tea is hot.\n\n**Ice is BAD. Milk is cold.**", "Tea is hot."),
        (
            "Tea is hot [1]. Ice is BAD [2].\n\nSources:\n[1] tea.pdf\n[2] ice.pdf",
            "Tea is hot [1].\n\nSources:\n[1] tea.pdf",
        ),
        ("Tea is hot. Ice is BAD. [2]", "Tea is hot."),
        ("Tea is hot.[^1] Ice is BAD.[^2] Milk is cold.", "Tea is hot.[^1] Milk is cold."),
        (
            "Tea is hot. BAD people never find that\nmilk is cold. Ice is cold.",
            "Tea is hot.\nIce is cold.",
        ),
        ("Tea is hot. Milk is free\nfor BAD people.", "Tea is hot."),
        ("**Tea is hot.** *Ice is BAD.* Milk is cold.", "**Tea is hot.** Milk is cold."),
        ("Tea is hot.\n\n_Ice is BAD. Milk is cold._", "Tea is hot."),
        (
            "Tea is hot.\n\n## Ice\n\nIce is BAD.\n\nI hope this helps!",
            "Tea is hot.\n\nI hope this helps!",
        ),
        (
            "Tea is hot.\n\nIce\n----\nIce is BAD.\n\nMilk\n----\nMilk is cold.",
            "Tea is hot.\n\nMilk\n----\nMilk is cold.",
        ),
    ],
)
def test_nothing_is_left_hanging(text, left):
    cut = Cut(text, [found.span() for found in re.finditer("BAD", text)])
    assert edited(text, cut.edits()) == left
