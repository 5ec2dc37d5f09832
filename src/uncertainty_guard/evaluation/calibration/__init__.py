"""Turns a labelled log into a certified threshold."""
