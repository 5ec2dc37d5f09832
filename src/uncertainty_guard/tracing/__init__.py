"""Sends each finished check to LangChain's callbacks, the log and OpenTelemetry."""
