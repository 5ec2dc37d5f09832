"""Rules that compare two replies."""
