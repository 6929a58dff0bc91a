"""The errors that callers act on."""


class Declined(ValueError):
    """A solver cannot take this problem, and the message says why."""


class InfeasibleNu(ValueError):
    """No classifier exists for this ν. A grid search leaves such a cell out.

    Args:
        message: Why there is none, and what to do.
        largest: The largest ν that the classes' sizes allow, if ν is over it. It is None if ν is
            instead too small to leave a margin.
    """

    def __init__(self, message: str, largest: float | None = None) -> None:
        super().__init__(message)
        self.largest = largest
