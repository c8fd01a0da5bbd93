"""`python -m radseek_indexer INDEX`: read again the corpus that an index was built from.

Prints a JSON line for each step of progress. The service runs this for a rebuild.
"""

import argparse
import os
from pathlib import Path

from radseek import terminal


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m radseek_indexer", description=__doc__)
    parser.add_argument("index", type=Path, help="a folder that radseek index wrote")
    index = parser.parse_args().index
    if hasattr(os, "nice"):
        os.nice(10)  # searches come first; threads that start later inherit this

    from radseek.index.folder import IndexFolder
    from radseek_indexer.build import rebuild_index

    rebuild_index(IndexFolder(index.absolute()), lambda progress: print(progress.model_dump_json(), flush=True))


if __name__ == "__main__":
    terminal.run(main)
