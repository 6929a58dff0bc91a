"""The lessons, and the notebooks that are made from them."""
