"""Measures how far two answers agree, by rules, word overlap or local models."""
