import pytest

from uncertainty_guard import InputError
from uncertainty_guard.core.files import decoded


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("text", ["5 µg", "x +AGEAYgBj- y", "In 東京 ✓", "<meta charset=cp1251> é"])
def test_unicode_comes_back_as_it_was_written(text, encoding):
    assert decoded(text.encode(encoding), "a file") == text


@pytest.mark.parametrize(
    "data",
    [
        "Müller pays 5 € in Zürich. ".encode() + "Don’t wait.".encode("cp1252"),
        "café".encode() + b"\xff",
        "Łódź".encode("cp1250"),
        "Москва".encode("cp1251"),
        "東京は日本の首都です。".encode("cp932"),
        "Zürich".encode("utf-16")[:-1],
    ],
)
def test_other_bytes_are_refused_with_the_way_to_save_them(data):
    with pytest.raises(
        InputError, match=r"notes\.txt is not Unicode text\. Save the file as UTF-8"
    ):
        decoded(data, "notes.txt")
