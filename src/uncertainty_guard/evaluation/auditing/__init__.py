"""Measures a guard without labels, by planting errors in the replies that it accepted."""
