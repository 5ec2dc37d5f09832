"""Compares programs by their syntax. Nothing here runs one, or loads a model."""
