"""`python -m marginlab.experiments.cli` is the `marginlab` command."""

from . import main

main()
