"""From a corpus to a running service in one command."""

import logging
import secrets
import shlex
from collections.abc import Callable
from pathlib import Path

from pydantic import SecretStr

from radseek.corpus import Corpus
from radseek.errors import InputError, RadseekError
from radseek.index.folder import IndexFolder
from radseek.model.config import CONFIG
from radseek.terminal import progress_bars
from radseek_cli import sample, steps
from radseek_cli.check import check
from radseek_service import server
from radseek_service.keys import Keys
from radseek_service.settings import Settings, read_settings
from radseek_training.estimate import estimate_minutes
from radseek_training.recipe_files import read_recipe
from radseek_training.work import discard_work

log = logging.getLogger("radseek.cli")
_MODEL, _INDEX = "model", "index"


def demo(folder: Path, recipe: str, host: str, port: int) -> None:
    archive = (folder / "sample").absolute()
    corpus = Corpus(path=archive / sample.TABLE)

    def prepare(model: Path) -> None:
        if not archive.exists():
            with progress_bars() as observer:
                sample.write_sample(archive, observer=observer)
        steps.train(_less_deleted(corpus, folder), model, recipe)

    log.info("The sample is synthetic: drawn chest phantoms, not patients. It shows the workings, not the quality.")
    query = str(archive / sample.QUERY_IMAGE), sample.QUERY_TEXT
    _serve(lambda: _update(corpus, folder, prepare), host, port, *query)


def up(corpus: Corpus, folder: Path, recipe: str, host: str, port: int, *, allow_loss: bool) -> None:
    kept = _less_deleted(corpus, folder)

    def prepare(model: Path) -> None:
        settings, studies = read_recipe(recipe), check(kept)
        log.info("Training and indexing will take roughly %d min.", estimate_minutes(studies, settings))
        steps.train(kept, model, recipe)
        measure(model)

    def measure(model: Path) -> None:
        try:
            steps.evaluate(kept, str(model), "test")
        except InputError as error:  # too few test studies, or trained patients among them
            log.warning("The model has not been measured. %s.", str(error).partition(". ")[0])

    def update() -> Path:
        if (folder / _MODEL / CONFIG).exists() and not (folder / _INDEX).exists():  # stopped just after training
            measure(folder / _MODEL)
        return _update(corpus, folder, prepare, allow_loss=allow_loss)

    _serve(update, host, port, "IMAGE.dcm", "left pleural effusion")


def _less_deleted(corpus: Corpus, folder: Path) -> Corpus:
    return corpus.model_copy(update={"deletions": IndexFolder(folder / _INDEX).deletions})


def _update(corpus: Corpus, folder: Path, prepare: Callable[[Path], None], *, allow_loss: bool = False) -> Path:
    """Gives the index. `prepare` makes the model, where there is none yet."""
    model, index = folder / _MODEL, folder / _INDEX
    if (model / CONFIG).exists():
        log.info("Keeping the model in %s. Delete that folder to train again.", model)
        discard_work(model)  # it would keep the pictures of studies that are deleted later
    else:
        prepare(model)
    try:
        steps.index(corpus, str(model), index, allow_loss=allow_loss)
    except (RadseekError, OSError) as error:
        if not IndexFolder(index).exists():
            raise
        log.error("The index was not updated, and is served as it was. %s", error)
    return index


def _serve(update: Callable[[], Path], host: str, port: int, image: str, text: str) -> None:
    """`image` and `text` go into the examples."""
    given = read_settings()
    made_key = None if Keys(given).enable_admin else secrets.token_urlsafe(24)
    settings = given.model_copy(update={"admin_key": SecretStr(made_key)}) if made_key else given

    def welcome(url: str) -> None:
        print(_welcome(url, settings, made_key, image, text), flush=True)

    with server.reserve(host, port, settings) as address:
        server.serve(update(), address, settings, welcome)


def _welcome(url: str, settings: Settings, made_key: str | None, image: str, text: str) -> str:
    """The keys that the user set are named, never printed."""
    curl = 'curl -H "Authorization: Bearer $RADSEEK_API_KEY"' if Keys(settings).guard_searches else "curl"
    admin_key, origin = (made_key, ", with an admin key made for this run") if made_key else ("$RADSEEK_ADMIN_KEY", "")
    return f"""
Reports for an image:
  {curl} --data-binary {shlex.quote("@" + image)} '{url}/v1/search/image-to-text?k=3'
Images for a report:
  {curl} -H 'Content-Type: text/plain' -d {shlex.quote(text)} '{url}/v1/search/text-to-image?k=3'
Rebuild the index{origin}:
  curl -X POST -H "Authorization: Bearer {admin_key}" {url}/v1/admin/rebuild
The search page: {url}/
Every route, to try in a browser: {url}/docs
Ctrl-C stops the service."""
