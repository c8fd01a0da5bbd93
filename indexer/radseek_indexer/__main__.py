"""`python -m radseek_indexer INDEX`: read again the corpus that an index was built from.

Prints a JSON line for each step of progress. The service runs this for a rebuild.
"""

import argparse
import os
import threading
from contextlib import nullcontext
from pathlib import Path

from radseek import terminal
from radseek.process import be_expendable


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m radseek_indexer", description=__doc__)
    parser.add_argument("index", type=Path, help="a folder that radseek index wrote")
    parser.add_argument("--model", type=Path, help="move to the model in this folder")
    parser.add_argument("--allow-loss", action="store_true", help="go on even if much of the index would be lost")
    parser.add_argument("--job", help="for the service, which holds the turn to build; it ends with standard input")
    options = parser.parse_args()
    if hasattr(os, "nice"):
        os.nice(10)  # searches come first; threads that start later inherit this
    be_expendable()
    if options.job:
        threading.Thread(target=_end_with_the_service, daemon=True).start()

    from radseek.index.folder import IndexFolder
    from radseek.model import Model
    from radseek_indexer.build import rebuild_index

    folder = IndexFolder(options.index.absolute())
    folder.check_changeable()
    with nullcontext() if options.job else folder.building():
        rebuild_index(
            folder,
            options.model and Model(options.model),
            lambda progress: print(progress.model_dump_json(), flush=True),
            allow_loss=options.allow_loss,
            job=options.job,
        )


def _end_with_the_service() -> None:
    os.read(0, 1)
    os._exit(1)  # a build may be cut off at any point


if __name__ == "__main__":
    terminal.run(main)
