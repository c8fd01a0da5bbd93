"""From a corpus to a running service in one command."""

import logging
import secrets
import shlex
from collections.abc import Callable
from pathlib import Path

from pydantic import SecretStr

from radseek.corpus import Corpus
from radseek.errors import InputError
from radseek.model.config import CONFIG
from radseek.terminal import progress_bars
from radseek_cli import sample, steps
from radseek_cli.check import check
from radseek_service import server
from radseek_service.settings import Settings, read_settings
from radseek_training.estimate import estimate_minutes
from radseek_training.recipe_files import read_recipe

log = logging.getLogger("radseek.cli")


def demo(folder: Path, recipe: str, host: str, port: int) -> None:
    archive = (folder / "sample").absolute()

    def prepare(model: Path) -> None:
        if not archive.exists():
            with progress_bars() as observer:
                sample.write_sample(archive, observer=observer)
        steps.train(Corpus(path=archive / sample.TABLE), model, recipe)

    log.info("The sample is synthetic: drawn chest phantoms, not patients. It shows the workings, not the quality.")
    _serve(
        Corpus(path=archive / sample.TABLE),
        folder,
        host,
        port,
        prepare,
        str(archive / sample.QUERY_IMAGE),
        sample.QUERY_TEXT,
    )


def up(corpus: Corpus, folder: Path, recipe: str, host: str, port: int) -> None:
    def prepare(model: Path) -> None:
        settings, studies = read_recipe(recipe), check(corpus)
        log.info("Training and indexing will take roughly %d minutes.", estimate_minutes(studies, settings))
        steps.train(corpus, model, recipe)
        try:
            steps.evaluate(corpus, str(model), "test")
        except InputError as error:  # too few test studies, or trained patients among them
            log.warning("The model has not been measured. %s.", str(error).partition(". ")[0])

    _serve(corpus, folder, host, port, prepare, "IMAGE.dcm", "left pleural effusion")


def _serve(
    corpus: Corpus, folder: Path, host: str, port: int, prepare: Callable[[Path], None], image: str, text: str
) -> None:
    """`prepare` makes the model, where there is none yet; `image` and `text` go into the examples."""
    given = read_settings()
    made_key = None if given.admin_key else secrets.token_urlsafe(24)
    settings = given.model_copy(update={"admin_key": SecretStr(made_key)}) if made_key else given
    model, index = folder / "model", folder / "index"

    def welcome(url: str) -> None:
        print(_welcome(url, settings, made_key, image, text), flush=True)

    with server.reserve(host, port, settings) as address:
        if (model / CONFIG).exists():
            log.info("Keeping the model in %s. Delete that folder to train again.", model)
        else:
            prepare(model)
        steps.index(corpus, str(model), index)
        server.serve(index, address, settings, welcome)


def _welcome(url: str, settings: Settings, made_key: str | None, image: str, text: str) -> str:
    """The keys that the user set are named, never printed."""
    curl = 'curl -H "Authorization: Bearer $RADSEEK_API_KEY"' if settings.api_key else "curl"
    admin_key, origin = (made_key, ", with an admin key made for this run") if made_key else ("$RADSEEK_ADMIN_KEY", "")
    return f"""
Reports for an image:
  {curl} --data-binary {shlex.quote("@" + image)} '{url}/v1/search/image-to-text?k=3'
Images for a report:
  {curl} -H 'Content-Type: text/plain' -d {shlex.quote(text)} '{url}/v1/search/text-to-image?k=3'
Rebuild the index{origin}:
  curl -X POST -H "Authorization: Bearer {admin_key}" {url}/v1/admin/rebuild
Every route, to try in a browser: {url}/docs
Ctrl-C stops the service."""
