"""Judges a reply claim by claim, against its context and the other answers."""
