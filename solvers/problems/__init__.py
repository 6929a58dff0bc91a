"""What is solved, what a solver returns, and the certificate that judges it."""

from ..moved import forward

__getattr__ = forward("problems.formulations")
