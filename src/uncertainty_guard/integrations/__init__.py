"""Thin layers over the engine for other frameworks. Each needs its extra."""
