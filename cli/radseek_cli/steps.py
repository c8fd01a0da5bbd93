"""Train, evaluate and index, with progress on standard error and results on standard output."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from radseek.corpus import Corpus, Skipped, split_name
from radseek.durable import replace_text
from radseek.errors import InputError
from radseek.model import open_model
from radseek.terminal import progress_bars

if TYPE_CHECKING:
    from radseek_training.evaluation.results import Retrieval

log = logging.getLogger("radseek.cli")


def train(
    corpus: Corpus,
    out: Path,
    recipe_name: str | None,
    seed: int = 0,
    *,
    switches: Sequence[str] = (),
    start: str | None = None,
    shuffle_pairs: bool = False,
) -> Retrieval | None:
    """Gives the figures on the validation split, where there is one."""
    from radseek_training.recipe_files import read_recipe

    if start is not None and any(switch.partition("=")[0].strip() == "start" for switch in switches):
        raise InputError("Name the model to continue once: with --from, or with --set start.")
    recipe = read_recipe(recipe_name or "quick", switches) if recipe_name or start is None else None
    from radseek_training import processes
    from radseek_training.continuing import usual_recipe
    from radseek_training.gradient.tune import follow_leader
    from radseek_training.train import train

    with processes.joined():
        if processes.rank():
            follow_leader()
            return None
        model = None if start is None else open_model(start)
        if recipe is None:
            assert model
            recipe = usual_recipe(model, switches)
        with _listing_skipped() as skipped, progress_bars() as observer:
            card = train(corpus, out, recipe, skipped, seed, observer, start=model, shuffle_pairs=shuffle_pairs)
    print(f"Trained on {card.studies:,} studies with {card.pictures:,} images; the model is in {out}.")
    return card.validation


def evaluate(
    corpus: Corpus,
    model_name: str,
    split: str,
    *,
    as_json: bool = False,
    html: Path | None = None,
    allow_overlap: bool = False,
) -> None:
    from radseek_training.evaluation.evaluate import evaluate
    from radseek_training.evaluation.text import show_evaluation

    if html and (html.is_dir() or not html.parent.is_dir()):
        raise InputError(f"--html needs a file's name in a folder that exists, not {html}.")
    model = open_model(model_name)
    with _listing_skipped() as skipped, progress_bars() as observer:
        outcome = evaluate(corpus, model, split, skipped, observer, allow_overlap=allow_overlap)
    print(outcome.figures.model_dump_json() if as_json else show_evaluation(outcome.figures), flush=True)
    if html:
        from radseek_training.evaluation.page import evaluation_page

        replace_text(html, evaluation_page(outcome, model.folder))
        log.info("The page is in %s. It holds patients' images and reports.", html)


def ablate(
    corpus: Corpus,
    recipes: Sequence[str],
    switches: Sequence[str],
    changes: Sequence[str],
    seeds: int,
    split: str,
    folder: Path,
    *,
    as_json: bool,
) -> None:
    from radseek_training.ablation import run_trials, show_trials, variants

    chosen, trials = variants(recipes, switches, changes), []
    for trial in run_trials(corpus, chosen, seeds, split_name(split), folder):
        trials.append(trial)
        log.info("Trial %d of %d is done: %s, seed %d.", len(trials), seeds * len(chosen), trial.variant, trial.seed)
    print("\n".join(trial.model_dump_json() for trial in trials) if as_json else show_trials(trials))


def index(corpus: Corpus, model_name: str, out: Path, *, allow_loss: bool = False, ray: str | None = None) -> None:
    from radseek.index.folder import IndexFolder
    from radseek_indexer.build import build_index
    from radseek_indexer.cluster import Cluster

    model = open_model(model_name)
    folder, cluster = IndexFolder(out.absolute()), None if ray is None else Cluster(ray, model)
    log.info("Indexing with the towers on %s.", cluster or model.runtime)
    with _listing_skipped(Skipped.account) as skipped, progress_bars() as observer:
        built = build_index(corpus, model, folder, skipped, observer, allow_loss=allow_loss, encoder=cluster)
    counts = f"{built.studies:,} studies, with {built.images:,} images and {built.reports:,} reports"
    print(f"Indexed {counts}; skipped {skipped.counts.total():,}. The index is in {out}.")


@contextmanager
def _listing_skipped(show: Callable[[Skipped], str] = str) -> Iterator[Skipped]:
    """Also after a failure, which the list often explains."""
    skipped = Skipped()
    try:
        yield skipped
    finally:
        if text := show(skipped):
            log.warning("%s", text)
