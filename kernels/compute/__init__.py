"""Running loops fast: compilation, vector registers and threads."""
