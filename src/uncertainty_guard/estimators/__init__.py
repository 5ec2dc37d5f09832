"""Pure functions of similarities and log-probabilities. Higher is always less certain."""
