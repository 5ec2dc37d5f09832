"""Cuts a message's content into pieces that LangChain adds up to the same blocks again."""

from __future__ import annotations

from typing import Any

Block = str | dict[str, Any]

# By these, LangChain merges a piece into its block, and a provider finds its own item.
_ADDRESS = ("type", "index", "id")


def as_blocks(content: str | list[Block]) -> list[Block]:
    return [block for block in ([content] if isinstance(content, str) else content) if block]


def as_content(block: Block) -> str | list[Block]:
    return block if isinstance(block, str) else [block]


def text_of(block: Block) -> str:
    if isinstance(block, str):
        return block
    return str(block.get("text", "")) if block.get("type") == "text" else ""


def start_of(content: str | list[Block], length: int) -> list[Block]:
    """Up to that much text. A block that is cut keeps no other key, which might quote its rest."""
    blocks: list[Block] = []
    for block in as_blocks(content):
        if length <= 0:
            break
        text = text_of(block)
        if len(text) <= length:
            blocks.append(block)
        elif isinstance(block, str):
            blocks.append(text[:length])
        else:
            blocks.append({**_address(block), "text": text[:length]})
        length -= len(text)
    return blocks


def added_to(before: Block, after: Block) -> Block:
    """The piece that makes one state of a block into a later one. It is empty if they are equal."""
    added: Block = _growth(before, after)
    if added and isinstance(added, dict):
        return {**_address(after), **({"text": ""} if text_of(after) else {}), **added}
    return added


def updated(before: Block, after: Block) -> Block:
    """A block that has grown is cut again, yet the keys that it was sent with stay sent."""
    return {**before, **after} if isinstance(before, dict) and isinstance(after, dict) else after


def text_block(text: str, like: Block) -> Block:
    """A new block, in the same item of the provider's."""
    address = {key: value for key, value in _address(like).items() if key != "index"}
    return {**address, "type": "text", "text": text}


def _address(block: Block) -> dict[str, Any]:
    return {} if isinstance(block, str) else {key: block[key] for key in _ADDRESS if key in block}


def _growth(before: Any, after: Any) -> Any:
    if isinstance(before, dict) and isinstance(after, dict):
        changed = (key for key in after if key not in before or before[key] != after[key])
        return {key: _growth(before.get(key), after[key]) for key in changed}
    return after[len(before) :] if isinstance(before, str | list) else after
