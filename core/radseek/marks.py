"""How a study is known again when its id has changed: by hashes of all its ids, each beside one of its patient's.

Two marks agree where their ids do, unless they name different patients. A report may name none until its images come.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

from radseek.digest import digest
from radseek.facts import person


def mark(patient_id: str, *identity: str) -> str:
    return f"{digest(*identity)[:16]}:{digest(name)[:8] if (name := person(patient_id)) else ''}"


def identity(mark: str) -> str:
    return mark.partition(":")[0]


class Marks:
    def __init__(self, marks: Iterable[str]) -> None:
        self._all, self._identities = Counter[str](), Counter[str]()
        for each in marks:
            self._all[each] += 1
            self._identities[identity(each)] += 1

    def identities(self) -> Iterator[str]:
        return iter(self._identities)

    def agreeing(self, mark: str) -> int:
        """How many of them agree with it."""
        if mark.endswith(":"):
            return self._identities[identity(mark)]
        return self._all[mark] + self._all[f"{identity(mark)}:"]
