"""Reads documents, files and search results, in any provider's form. Nothing is fetched."""

from __future__ import annotations

import base64
import io
import logging
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_to_bytes

from uncertainty_guard.core.evidence import MAX_CONTEXT_CHARS
from uncertainty_guard.models.messages import Block, blocks_in, text_in

PDF = "application/pdf"
_MEDIA = {"image": "it is an image", "audio": "it is audio", "video": "it is a video"}
_FILES = {
    *("document", "file", "input_file", "text-plain", "media", "inline_data", "file_data"),
    *("resource", "resource_link", "search_result", "web_search_result", "web_fetch_result", "url"),
}
# Where providers nest a file's fields, and what they call each.
_HOLDERS = ("content", "document", "file", "resource", "source", "extras", "metadata", "image_url")
_NAMES = ("title", "filename", "name")
_ADDRESSES = ("url", "uri", "file_url", "file_uri", "fileUri", "source", "image_url")
_PAYLOADS = ("base64", "data", "bytes", "blob", "file_data")
MAX_PDF_BYTES = 32 * 2**20
MAX_PDF_PAGES = 600

# Without a handler, its warnings about a damaged file would be printed.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class File:
    name: str = ""
    address: str = ""
    """Its URL, or its id at the provider."""
    mime_type: str = ""
    text: str | None = None
    data: bytes | None = None
    note: str = ""
    """What the sender says about it."""
    unread: str | None = None
    """Why it is not all in `text`."""

    @property
    def label(self) -> str:
        """A reply may cite it by either."""
        if self.name and self.address and self.name != self.address:
            return f"{self.name} ({self.address})"
        return self.name or self.address


def file_in(block: Block) -> File | None:
    """The file that a block holds or points to, if it is of such a kind. A PDF is not opened."""
    kind = block["type"]
    medium = next((one for one in _MEDIA if one in kind), None)
    if not (medium or kind in _FILES):
        return None
    fields = _flattened(block)
    name, address = _first_text(fields, _NAMES), _first_text(fields, _ADDRESSES)
    mime_type = _first_text(fields, ("mime_type", "media_type", "mimeType"))
    payload = next((fields[key] for key in _PAYLOADS if fields.get(key)), None)
    if address.startswith("data:"):
        payload, address = address, ""
    if isinstance(payload, str) and payload.startswith("data:") and fields["type"] != "text":
        mime_type = payload[5:100].partition(",")[0].partition(";")[0]
    if not mime_type and (medium or "format" in fields):
        extension = fields.get("format", "*")
        mime_type = f"{medium or 'application'}/{extension}"
    text, data, unread = _contents(fields, payload, mime_type)
    if data and not medium and data.startswith(b"%PDF-"):
        mime_type = PDF
    address = address or _first_text(fields, ("file_id",))
    return File(name, address, mime_type, text, data, _first_text(fields, ("context",)), unread)


def attachments_in(block: Block) -> list[dict[str, str]]:
    """What was read of it, and what was not, as `Evidence.prompt` keeps them."""
    file = file_in(block) or File(unread="it is of an unknown kind")
    text, unread = file.text, file.unread
    if file.mime_type == PDF and file.data:
        text, unread = read_pdf(file.data)
    found = []
    if text or not unread:
        found.append({"label": file.label, "text": "\n\n".join(filter(None, (file.note, text)))})
    if unread:
        digest = zlib.crc32(file.data or ascii(block).encode())
        found.append({"label": file.label, "unread": unread, "digest": f"{digest:08x}"})
    return found


def _contents(
    fields: Block, payload: Any, mime_type: str
) -> tuple[str | None, bytes | None, str | None]:
    """Its text, its bytes, and why it is not all in the text."""
    if isinstance(fields.get("text"), str):
        return fields["text"], None, None
    if isinstance(payload, str) and "text" in (fields["type"], fields.get("source_type")):
        return payload, None, None
    if isinstance(fields.get("content"), str | list):
        parts = blocks_in(fields["content"])
        is_all_text = all(part["type"] == "text" for part in parts)
        return text_in(parts), None, None if is_all_text else "a part of it is not text"
    medium = _MEDIA.get(mime_type.partition("/")[0])
    if payload is None:
        if "encrypted_content" in fields:
            return None, None, "the provider encrypted it"
        return None, None, medium or "the message only points to it"
    try:
        data = _bytes_of(payload)
    except (ValueError, TypeError):
        return None, None, medium or "its base64 is damaged"
    if medium or mime_type == PDF or data.startswith(b"%PDF-"):
        return None, data, medium or "it is a PDF"
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        return None, data, "it is neither UTF-8 text nor a PDF"
    return text, data, None


def _bytes_of(payload: Any) -> bytes:
    if isinstance(payload, bytes | bytearray):
        return bytes(payload)
    if not isinstance(payload, str):
        raise TypeError
    if payload.startswith("data:"):
        head, _, payload = payload.partition(",")
        if not head.endswith(";base64"):
            return unquote_to_bytes(payload)
    # Google's clients write the alphabet for URLs.
    return base64.b64decode("".join(payload.split()), altchars=b"-_", validate=True)


def _flattened(block: Mapping[str, Any], depth: int = 3) -> Block:
    fields = dict(block)
    for key in (*_HOLDERS, str(block.get("type"))):
        if depth and isinstance(block.get(key), Mapping):
            fields |= _flattened(block[key], depth - 1)
    return fields


def _first_text(fields: Block, keys: tuple[str, ...]) -> str:
    return next((fields[key] for key in keys if fields.get(key) and type(fields[key]) is str), "")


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
