"""Takes the text out of a PDF."""

from __future__ import annotations

import io
import logging
from functools import lru_cache

from uncertainty_guard.core.evidence import MAX_CONTEXT_CHARS

MAX_PDF_BYTES = 32 * 2**20
MAX_PDF_PAGES = 600

# Without a handler, its warnings about a damaged file would be printed.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def read_pdf(data: bytes) -> tuple[str, str | None]:
    """The text that it holds, and why some or all of it could not be read."""
    return ("", "it is too large a PDF") if len(data) > MAX_PDF_BYTES else _read(data)


# A check reads its prompt several times, and a conversation sends the file with every turn.
@lru_cache(maxsize=8)
def _read(data: bytes) -> tuple[str, str | None]:
    from pypdf import PdfReader
    from pypdf.errors import DependencyError, FileNotDecryptedError

    texts: list[str] = []
    size, cause = 0, None
    try:
        for number, page in enumerate(PdfReader(io.BytesIO(data)).pages):
            text = page.extract_text().strip()
            size += len(text) + 2
            if number >= MAX_PDF_PAGES or size > MAX_CONTEXT_CHARS:
                cause = "it is too long a PDF to read to its end"
                break
            if text:
                texts.append(text)
            elif len(page.images):
                cause = "it is a PDF with scanned pages"
    except (FileNotDecryptedError, DependencyError):
        cause = "it is an encrypted PDF"
    except Exception:  # A damaged file makes the parser raise errors of any kind.
        cause = "it is a damaged PDF"
    if not texts:
        return "", cause or "it is a PDF without text"
    return "\n\n".join(texts), cause
