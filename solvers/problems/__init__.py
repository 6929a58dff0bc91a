"""What is solved, what a solver returns, and the certificate that judges it."""
