"""Talks to chat models, whichever provider they come from."""
