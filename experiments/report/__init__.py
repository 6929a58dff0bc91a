"""From a run to its page, tables and figures."""
