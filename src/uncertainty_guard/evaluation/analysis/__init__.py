"""The figures that `evaluate` reports."""
