"""The result row: its columns, its verdict, where it is stored and how it reads."""
