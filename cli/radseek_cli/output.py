"""A ranking for a person to read."""

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from radseek.results import Hit, Ranking


def show_ranking(ranking: Ranking) -> str:
    if not ranking.results:
        return "No study fits: the index has nothing on that side, or the filters leave none."
    columns = [Column(name, justify="right") for name in ("rank", "score")]
    table = Table(
        *columns, Column("study", overflow="fold"), Column("report", overflow="fold"), box=None, pad_edge=False
    )
    for hit in ranking.results:
        table.add_row(str(hit.rank), f"{hit.score:.3f}", _plain(_study(hit)), _plain(_report(hit)))
    with (console := Console(color_system=None)).capture() as shown:
        console.print(table)
    lines = [line.rstrip() for line in shown.get().splitlines()]
    if ranking.out_of_archive:
        lines.append("The image is unlike anything in the index, so these hits may mean nothing.")
    if ranking.patient_left_out is False:
        lines.append("The query's patient cannot be told, so their own studies may be listed.")
    return "\n".join(lines)


def _study(hit: Hit) -> list[str]:
    facts = [hit.date, *hit.modalities, hit.sex, None if hit.age is None else f"{hit.age} y"]
    return [
        hit.study_id,
        f"accession {hit.accession}" * (hit.accession not in (None, hit.study_id)),
        " ".join(str(each) for each in facts if each),
        f"{len(hit.images)} image{'s' * (len(hit.images) != 1)}",
        f"and {hit.stands_for - 1:,} more with this report" * (hit.stands_for > 1),
    ]


def _report(hit: Hit) -> list[str]:
    verdict = hit.match.verdict
    label = f"{'' if verdict.is_match else 'no match, '}{verdict}" if verdict else ""
    return [hit.impression or hit.report or "(no report)", f"[{label}] {hit.match.sentence}" if verdict else ""]


def _plain(lines: list[str]) -> Text:
    """Without markup, and without the control characters that a terminal would obey."""
    printable = ("".join(each if each.isprintable() else " " for each in line) for line in lines if line)
    return Text("\n".join(" ".join(line.split()) for line in printable))
