"""Sequential minimal optimisation: `textbook` to learn from, and `solver` to be fast."""
