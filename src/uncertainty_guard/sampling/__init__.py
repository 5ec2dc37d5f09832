"""Draws answers from LangChain models and litellm peers."""
