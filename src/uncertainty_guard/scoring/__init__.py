"""Evidence to Verdict: screen the answers, compare them, estimate, and decide."""
