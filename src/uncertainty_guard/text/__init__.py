"""Reads the shape of a text: its sentences, layout, citations and courtesies. It loads no model."""
