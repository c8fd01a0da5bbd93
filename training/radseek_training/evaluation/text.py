"""An evaluation as plain text."""

from radseek_training.evaluation.results import Direction, Evaluation, Retrieval

HEADINGS = ("pool", "R@1", "R@5", "R@10", "MRR", "outranked")


def cells(direction: Direction) -> tuple[list[str], list[str]]:
    """Under `HEADINGS`: the model's figures with their intervals, and those of chance."""
    figures = zip(*(vars(each).values() for each in (direction.model, direction.low, direction.high)), strict=True)
    ours = [f"{value} ({low}-{high})" for value, low, high in figures]
    return [f"{direction.pool:,}", *ours], ["", *map(str, vars(direction.chance).values())]


def show_retrieval(retrieval: Retrieval, split: str) -> str:
    lines = [f"{retrieval.studies:,} studies of the {split} split; in percent, with 95% intervals."]
    rows = [["", *HEADINGS]]
    for name, direction in retrieval.directions():
        ours, chance = cells(direction)
        rows += [[name, *ours], ["  by chance", *chance]]
    return "\n".join(lines + _aligned(rows))


def show_evaluation(evaluation: Evaluation) -> str:
    rows = [["R@10 (by chance)", "studies", *(name for name, _ in evaluation.directions())]]
    for name, part in evaluation.parts():
        recalls = (f"{each.model.recall_at_10} ({each.chance.recall_at_10})" for _, each in part.directions())
        rows.append([name, f"{part.studies:,}", *recalls])
    blocks = [show_retrieval(evaluation, evaluation.split), "\n".join(_aligned(rows))]
    if labels := evaluation.labels:
        blocks.append(
            f"P@10 over {len(labels.by_label)} labels: {labels.finding.at_10} for a label as the query "
            f"(by chance {labels.finding.chance}); {labels.similar_case.at_10} for a similar case "
            f"(by chance {labels.similar_case.chance})."
        )
    return "\n\n".join(blocks + evaluation.warnings)


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths, strict=True)]) for name, *rest in rows]
