"""Scores large files on Ray Data."""
