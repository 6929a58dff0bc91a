"""What a table of results says. Nothing here draws or formats."""
