"""Texts in, similarities out."""
