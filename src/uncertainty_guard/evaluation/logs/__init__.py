"""Reads logs and recorded answers, and scores them."""
