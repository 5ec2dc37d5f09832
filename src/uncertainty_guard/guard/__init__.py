"""The ways in: the chat model, the agent middleware and the chain wrapper, over one engine."""
