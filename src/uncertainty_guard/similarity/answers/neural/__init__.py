"""Settles with neural models what the rules leave open."""
