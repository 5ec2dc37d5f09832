"""A LiteLLM proxy guardrail over the same engine."""
