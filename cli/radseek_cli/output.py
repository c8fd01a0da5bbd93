"""A ranking for a person to read."""

import shutil
import textwrap

from radseek.reports import Report
from radseek.results import Ranking


def show_ranking(ranking: Ranking) -> str:
    width, lines = shutil.get_terminal_size((100, 24)).columns, []
    for hit in ranking.results:
        others = f", and {hit.stands_for - 1:,} more with this report" if hit.stands_for > 1 else ""
        images = f"{len(hit.images)} image{'s' * (len(hit.images) != 1)}"
        lines.append(f"{hit.rank:>3}. {hit.score:.3f}  study {_plain(hit.study_id)} ({images}){others}")
        for section in Report(hit.report).body.split("\n") if hit.report else ["(no report)"]:
            lines += textwrap.wrap(_plain(section), width, initial_indent=" " * 5, subsequent_indent=" " * 5)
    return "\n".join(lines) or "The index has nothing on that side."


def _plain(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in text)
