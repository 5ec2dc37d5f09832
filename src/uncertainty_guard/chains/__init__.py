"""Guards a whole chain: it runs once, and the prompt behind its answer goes to the others."""
