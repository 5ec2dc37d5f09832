"""Makes label sheets, reads them, and joins them to a log."""
