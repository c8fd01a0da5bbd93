"""The commands. Each imports its work when it runs, so that `--help` answers at once."""

import os
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter
from pydantic import ValidationError

import radseek
from radseek import terminal
from radseek.errors import InputError, describe
from radseek.options import ImageOptions
from radseek.pacs.address import Pacs, is_url

if TYPE_CHECKING:
    from radseek.corpus import Corpus

app = App(
    name="radseek",
    help="Cross-modal search for radiology: ranked reports for an image, and ranked images for a report.",
    help_epilogue="New here? Run `radseek demo`.",
    version=radseek.__version__,
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)

CorpusPath = Annotated[str, Parameter(help="A folder or zip of images, a table that lists them, or a DICOMweb URL.")]
ModelName = Annotated[str, Parameter(help="A folder that `radseek train` wrote, hf:NAME or open_clip:NAME.")]
Switches = Annotated[
    list[str] | None, Parameter(name="--set", json_list=False, help="Change the recipe, as in loop.epochs=3.")
]
RecipeName = Annotated[str, Parameter(help="A built-in recipe's name, or a TOML file.")]
Host = Annotated[str, Parameter(help="The address to listen on. Any but loopback needs RADSEEK_API_KEY.")]
Port = Annotated[int, Parameter(help="The port to listen on; 0 takes a free one.")]
AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
AllowLoss = Annotated[bool, Parameter(help="Update the index even if much of it would be lost.")]
IndexPath = Annotated[Path, Parameter(help="A folder that `radseek index` wrote.")]
WorkFolder = Annotated[Path, Parameter(name="--dir", help="Where to keep the model and the index.")]


@Parameter(name="*")
@dataclass(frozen=True)
class Reading:
    reports: Annotated[Path | None, Parameter(help="A table of reports, or a folder of .txt, PDF or DICOM ones.")] = (
        None
    )
    column: Annotated[
        list[str] | None, Parameter(json_list=False, help="Name a column that cannot be told, as in report=Befund.")
    ] = None
    encoding: Annotated[str | None, Parameter(help="Of text files that are not UTF-8, such as gb18030.")] = None
    date_from: Annotated[date | None, Parameter(help="Of a PACS, only studies from this day on, as 2024-03-31.")] = None
    date_to: Annotated[date | None, Parameter(help="Of a PACS, only studies up to this day.")] = None
    modality: Annotated[list[str] | None, Parameter(json_list=False, help="Of a PACS, only this; may be repeated.")] = (
        None
    )

    def of(self, corpus: str) -> Corpus:
        from radseek.corpus import Corpus
        from radseek.corpus.columns import parse_choices

        columns = parse_choices(self.column or ())
        return Corpus(path=self._place(corpus), reports=self.reports, columns=columns, encoding=self.encoding)

    def _place(self, corpus: str) -> Path | Pacs:
        if is_url(corpus):
            modality = tuple(each.strip() for given in self.modality or () for each in given.split(","))
            try:
                return Pacs(url=corpus, date_from=self.date_from, date_to=self.date_to, modality=modality)
            except ValidationError as error:
                raise InputError(describe(error.errors())) from None
        if self.date_from or self.date_to or self.modality:
            raise InputError("--date-from, --date-to and --modality choose among the studies of a DICOMweb URL.")
        return Path(corpus)


_AS_IT_COMES = Reading()


@app.command(sort_key=0)
def demo(
    *,
    folder: WorkFolder = Path("radseek-demo"),
    recipe: RecipeName = "quick",
    host: Host = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Make a small synthetic archive, then train on it, index it and serve it."""
    from radseek_cli.up import demo

    demo(folder, recipe, host, port)


@app.command(sort_key=1)
def up(
    corpus: CorpusPath,
    /,
    *,
    reading: Reading = _AS_IT_COMES,
    folder: WorkFolder,
    recipe: RecipeName = "quick",
    host: Host = "127.0.0.1",
    port: Port = 8000,
    allow_loss: AllowLoss = False,
) -> None:
    """Train on your archive, evaluate, index and serve. Run again, it keeps the model and updates the index."""
    from radseek_cli.up import up

    up(reading.of(corpus), folder, recipe, host, port, allow_loss=allow_loss)


@app.command(sort_key=1.5)
def check(
    corpus: CorpusPath,
    /,
    *,
    reading: Reading = _AS_IT_COMES,
    out: Annotated[Path | None, Parameter(help="Also write the whole list to this CSV file.")] = None,
) -> None:
    """Say what an archive holds: what is paired, left unpaired and skipped, and why."""
    from radseek_cli.check import check

    check(reading.of(corpus), out)


@app.command(sort_key=8)
def fetch(*, out: Annotated[Path, Parameter(help="The folder to fill.")], recipe: RecipeName = "quick") -> None:
    """Save a recipe's pretrained towers, for a machine without internet."""
    # The hub's client reads these when it is imported. Links would not survive a USB stick.
    os.environ.update(
        HF_HUB_CACHE=str(out.absolute()), HF_HUB_DISABLE_SYMLINKS="1", HF_HUB_DISABLE_SYMLINKS_WARNING="1"
    )
    from radseek_training.fetch import fetch
    from radseek_training.recipe_files import read_recipe

    fetch(read_recipe(recipe))
    print(f"The towers are in {out}. Copy that folder, and set HF_HUB_CACHE to it there.")


@app.command(sort_key=2)
def train(
    corpus: CorpusPath,
    /,
    *,
    reading: Reading = _AS_IT_COMES,
    out: Annotated[Path, Parameter(help="The model folder to write.")],
    recipe: Annotated[
        str | None, Parameter(help="quick (the default), best, textbook, finetune-clip, or a TOML file.")
    ] = None,
    switches: Switches = None,
    start: Annotated[
        str | None, Parameter(name="--from", help="Continue this model; by default, with its own recipe.")
    ] = None,
    seed: Annotated[int, Parameter(help="The same seed gives the same model.")] = 0,
    shuffle_pairs: Annotated[
        bool, Parameter(help="A control: train on mismatched pairs. It must score as chance.")
    ] = False,
) -> None:
    """Train a dual encoder on the studies that have both images and a report."""
    from radseek_cli import steps
    from radseek_training.evaluation.text import show_retrieval

    if not 0 <= seed < 2**32:
        raise InputError("--seed must be from 0 to 4294967295.")
    if validation := steps.train(
        reading.of(corpus), out, recipe, seed, switches=switches or (), start=start, shuffle_pairs=shuffle_pairs
    ):
        print(show_retrieval(validation, "val"))


@app.command(sort_key=3)
def evaluate(
    corpus: CorpusPath,
    /,
    *,
    reading: Reading = _AS_IT_COMES,
    model: ModelName,
    split: Annotated[str, Parameter(help="The split to measure on.")] = "test",
    as_json: AsJson = False,
    html: Annotated[
        Path | None, Parameter(help="Also write a page, with example queries and the worst failures.")
    ] = None,
    allow_overlap: Annotated[
        bool, Parameter(help="Measure even on patient ids that the model was trained on.")
    ] = False,
) -> None:
    """Print a model's recall and MRR in both directions, beside the level of chance."""
    from radseek_cli import steps

    steps.evaluate(reading.of(corpus), model, split, as_json=as_json, html=html, allow_overlap=allow_overlap)


@app.command(sort_key=7)
def ablate(
    corpus: CorpusPath,
    /,
    *,
    reading: Reading = _AS_IT_COMES,
    folder: Annotated[Path, Parameter(name="--dir", help="Where to keep the results. Run again, it does the rest.")],
    recipe: Annotated[list[str], Parameter(json_list=False, help="A recipe to measure; repeat it for several.")],
    switches: Switches = None,
    changes: Annotated[
        list[str] | None,
        Parameter(name="--try", json_list=False, help="A row of its own: switches, with `;` between them."),
    ] = None,
    seeds: Annotated[int, Parameter(help="How many runs each row has.")] = 3,
    split: Annotated[str, Parameter(help="The split to measure on.")] = "val",
    as_json: Annotated[bool, Parameter(name="--json", help="Print each run as a line of JSON.")] = False,
) -> None:
    """Compare recipes or switches: recall, time and peak memory, over several seeds."""
    from radseek_cli import steps

    if seeds < 1:
        raise InputError("--seeds must be 1 or more.")
    steps.ablate(reading.of(corpus), recipe, switches or (), changes or (), seeds, split, folder, as_json=as_json)


@app.command(sort_key=4)
def index(
    corpus: CorpusPath,
    /,
    *,
    reading: Reading = _AS_IT_COMES,
    model: ModelName,
    out: Annotated[Path, Parameter(help="The index to make or update.")],
    allow_loss: AllowLoss = False,
    ray: Annotated[str | None, Parameter(help="Decode and encode on the Ray cluster at this address.")] = None,
) -> None:
    """Encode an archive into an index. Run again, it encodes only what has changed."""
    from radseek_cli import steps

    steps.index(reading.of(corpus), model, out, allow_loss=allow_loss, ray=ray)


@app.command(sort_key=5)
def serve(
    index: IndexPath,
    /,
    *,
    host: Host = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Answer searches over HTTP. RADSEEK_API_KEY guards them, and RADSEEK_ADMIN_KEY enables rebuilds."""
    from radseek_service import server
    from radseek_service.settings import read_settings

    settings = read_settings()
    server.serve(index, server.reserve(host, port, settings), settings)


@Parameter(name="*", group="Options", json_list=False)
class SearchOptions(ImageOptions):
    k: Annotated[int, Parameter(name=["-k", "--k"], help="How many studies to return.")] = 10
    has_report: Annotated[bool | None, Parameter(negative="--no-report", help="Only studies with one; or without.")] = (
        None
    )


@app.command(sort_key=6)
def search(
    *,
    image: Annotated[
        list[Path] | None, Parameter(consume_multiple=True, help="The files, folder or zip of one study.")
    ] = None,
    study: Annotated[str | None, Parameter(help="More like this study of the index.")] = None,
    pacs_study: Annotated[str | None, Parameter(help="A study in the PACS, by UID or accession number.")] = None,
    text: Annotated[
        str | None, Parameter(allow_leading_hyphen=True, help="A report, or a few words; alone, or beside an image.")
    ] = None,
    index: Annotated[Path | None, Parameter(help="Search this index folder.")] = None,
    url: Annotated[str | None, Parameter(help="Ask this service, with the key in RADSEEK_API_KEY.")] = None,
    among: Annotated[
        Literal["image", "text"] | None, Parameter(help="The side to rank; by default text for --image, else image.")
    ] = None,
    as_json: AsJson = False,
    options: SearchOptions | None = None,
) -> None:
    """Rank reports for an image, or images for a text."""
    from radseek_cli.output import show_ranking

    if (subjects := sum(each is not None for each in (image or None, study, pacs_study))) > 1 or (
        not subjects and text is None
    ):
        raise InputError("Give either --image FILE, --study ID or --pacs-study ID; or --text TEXT, alone or with one.")
    if (index is None) == (url is None):
        raise InputError("Give either --index INDEX or --url URL.")
    given = options.model_dump(exclude_defaults=True) if options else {}
    with radseek.Searcher(index) if index is not None else radseek.Client(str(url)) as searcher:
        if image:
            ranking = searcher.by_image(*image, text=text, among=among or "text", **given)
        elif pacs_study is not None:
            ranking = searcher.by_pacs_study(pacs_study, text=text, among=among or "text", **given)
        elif study is not None:
            ranking = searcher.by_study(study, text=text, among=among or "image", **given)
        else:
            ranking = searcher.by_text(str(text), among=among or "image", **given)
    print(ranking.model_dump_json() if as_json else show_ranking(ranking))


@app.command(sort_key=6.3)
def delete(index: IndexPath, /, *study_ids: str) -> None:
    """Take studies out of an index for good, and erase them from its disk."""
    from radseek.errors import NotFoundError
    from radseek.index import upkeep
    from radseek.index.folder import IndexFolder

    if not study_ids:
        raise InputError("Name the ids of the studies to delete.")
    folder, unknown = IndexFolder(index.absolute()), []
    for study_id in study_ids:
        try:
            upkeep.delete(folder, study_id)
        except NotFoundError:
            unknown.append(study_id)
    erased = "erased" if upkeep.erase(folder) else "hidden. Run this again once the build has ended, to erase them"
    if deleted := len(study_ids) - len(unknown):
        print(f"Deleted {deleted:,} of {len(study_ids):,}: {erased}.")
    if unknown:
        raise InputError(f"The index has no study {', '.join(unknown)}.")


@app.command(sort_key=6.6)
def rollback(index: IndexPath, /) -> None:
    """Return an index to its previous generation."""
    from radseek.index import upkeep
    from radseek.index.folder import IndexFolder

    print(f"Generation {upkeep.roll_back(IndexFolder(index.absolute())).generation} is current.")


def main() -> None:
    terminal.run(app)
