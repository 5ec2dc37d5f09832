import pytest

from uncertainty_guard.core.files import decoded


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("5 µg", "5 €", "It’s 20 °C", "São Paulo é grande, não?")),
        *(
            (text, "utf-8")
            for text in ("Use ~{name~}", "x +AGEAYgBj- y", "✓✗", "<meta charset=cp1251> é")
        ),
        ("Москва — столица России.", "cp1251"),
        ("東京は日本の首都です。", "cp932"),
        ("Zürich", "utf-16"),
        ("Zürich", "utf-8-sig"),
    ],
)
def test_text_comes_back_as_it_was_written(text, encoding):
    assert decoded(text.encode(encoding), "a file") == text
