"""Reads claims against passages. Nothing here calls a language model."""
