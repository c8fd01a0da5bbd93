"""Train, evaluate and index, with progress on standard error and results on standard output."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from radseek.corpus import Corpus, Skipped
from radseek.durable import replace_text
from radseek.errors import InputError
from radseek.model import Model
from radseek.terminal import progress_bars

if TYPE_CHECKING:
    from radseek_training.evaluation import Retrieval

log = logging.getLogger("radseek.cli")


def train(
    corpus: Path, out: Path, recipe_name: str, seed: int = 0, *, shuffle_pairs: bool = False
) -> "Retrieval | None":
    """Gives the figures on the validation split, where there is one."""
    from radseek_training.recipe import read_recipe

    recipe = read_recipe(recipe_name)
    from radseek_training.train import train

    with _listing_skipped() as skipped, progress_bars() as observer:
        card = train(Corpus(path=corpus), out, recipe, skipped, seed, observer, shuffle_pairs=shuffle_pairs)
    print(f"Trained on {card.studies:,} studies with {card.pictures:,} images; the model is in {out}.")
    return card.validation


def evaluate(
    corpus: Path,
    model: Path,
    split: str,
    *,
    as_json: bool = False,
    html: Path | None = None,
    allow_overlap: bool = False,
) -> None:
    from radseek_training.evaluation import evaluate
    from radseek_training.evaluation.page import evaluation_page
    from radseek_training.evaluation.text import show_evaluation

    if html and (html.is_dir() or not html.parent.is_dir()):
        raise InputError(f"--html needs a file's name in a folder that exists, not {html}.")
    with _listing_skipped() as skipped, progress_bars() as observer:
        outcome = evaluate(Corpus(path=corpus), Model(model), split, skipped, observer, allow_overlap=allow_overlap)
    print(outcome.figures.model_dump_json() if as_json else show_evaluation(outcome.figures), flush=True)
    if html:
        replace_text(html, evaluation_page(outcome))
        log.info("The page is in %s. It holds patients' images and reports.", html)


def index(corpus: Path, model_folder: Path, out: Path) -> None:
    from radseek.index.folder import IndexFolder
    from radseek_indexer.build import build_index

    model = Model(model_folder)
    log.info("Indexing with the towers on %s.", model.runtime)
    with _listing_skipped() as skipped, progress_bars() as observer:
        built = build_index(Corpus(path=corpus), model, IndexFolder(out.absolute()), skipped, observer)
    counts = f"{built.studies:,} studies, with {built.images:,} images and {built.reports:,} reports"
    print(f"Indexed {counts}; skipped {skipped.counts.total():,}. The index is in {out}.")


@contextmanager
def _listing_skipped() -> Iterator[Skipped]:
    """Also after a failure, which the list often explains."""
    skipped = Skipped()
    try:
        yield skipped
    finally:
        if skipped.counts:
            log.warning("%s", skipped)
