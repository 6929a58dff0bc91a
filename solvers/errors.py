"""The errors that callers act on."""


class Declined(ValueError):
    """A solver cannot take this problem, and the message says why."""


class InfeasibleNu(ValueError):
    """No classifier exists for this ν. A grid search leaves such a cell out."""
