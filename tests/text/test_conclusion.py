import pytest

from uncertainty_guard.text.conclusion import conclusion_span


@pytest.mark.parametrize(
    ("reply", "conclusion"),
    [
        ("It is not Sydney.\nAnswer: Canberra", "Canberra"),
        ("Answer: 3. No, wait.\n**Final answer:** 4", "4"),
        ("Therefore, the answer is 315 miles.", "315 miles."),
        (r"So $x = \boxed{\frac{1}{2}}$, and we get \boxed{\frac{1}{2}}.", r"\frac{1}{2}"),
        ("<think>Answer: 3</think>\n<answer>4</answer>", "4"),
        ("A day takes 3 * 60 = 180 metres. So he runs 540. Good luck!", "So he runs 540."),
        ("<think>Answer: 3</think>\nParis.", None),
        ("Set retries = 3. The timeout is 30 seconds.", None),
        ("Canberra is the capital. It has 450,000 people.", None),
        ("Answer:", None),
        ("", None),
    ],
)
def test_the_conclusion_is_found(reply, conclusion):
    span = conclusion_span(reply)
    assert (span and reply[slice(*span)]) == conclusion
