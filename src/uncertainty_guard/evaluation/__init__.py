"""Offline work on logs: scoring, labels, metrics, calibration and the report."""
