"""What became of a corpus's files and rows."""

import re
from collections import Counter
from collections.abc import Callable

Listener = Callable[[str, str, str], object]  # the outcome, the thing, and the message


class Reasons:
    """A count for each reason, and a few examples. The listener hears of every case."""

    def __init__(self, outcome: str, listener: Listener | None) -> None:
        self.counts: Counter[str] = Counter()
        self._outcome, self._listener, self._examples = outcome, listener, dict[str, list[str]]()

    def add(self, what: str, message: str) -> None:
        # A message is "reason (particulars). Remedy." or "reason: particulars."; what a file is stays in the reason.
        reason = re.split(r" \(|: (?!it is an? |its class )|\. |\.$", message, maxsplit=1)[0]
        self.counts[reason] += 1
        if self.counts[reason] <= 3:
            self._examples.setdefault(reason, []).append(f"{what}: {message}")
        if self._listener:
            self._listener(self._outcome, what, message)

    def __str__(self) -> str:
        lines = [f"{self._outcome.capitalize()} {self.counts.total():,}:"] if self.counts else []
        for reason, count in self.counts.most_common():
            lines += [f"  {count:,} x {reason}", *(f"      {example}" for example in self._examples[reason])]
        return "\n".join(lines)


class Skipped(Reasons):
    """What could not be used; and beside it, what was found, and what of that has no partner."""

    def __init__(self, listener: Listener | None = None) -> None:
        super().__init__("skipped", listener)
        self.unpaired, self.found = Reasons("left unpaired", listener), ""

    def account(self) -> str:
        """What was found, paired, left unpaired and skipped."""
        return "\n".join(filter(None, [self.found, str(self.unpaired), str(self)]))
