"""What predicts: the kernel expansion, the fitted model, and the search for its settings."""
