"""Finds what a question asks, and what a reply answers."""
