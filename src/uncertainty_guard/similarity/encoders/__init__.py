"""Loads and runs the local neural models."""
