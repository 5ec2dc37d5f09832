"""Has language models, or a user's function, rule on the claims of a draft."""
