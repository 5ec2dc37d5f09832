"""Reads words, numbers, dates and units. It loads no model."""
