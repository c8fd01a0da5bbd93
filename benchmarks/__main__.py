"""Print each figure beside its peer's, from one run on this machine.

Without --model and --corpus, it draws a synthetic archive and trains `quick` on it.
"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.bench import Bench
from radseek import terminal

BENCHMARKS = {
    "queries": "HTTP queries, beside a textbook service",
    "infinity": "the same SigLIP weights, beside Infinity; it needs --infinity",
    "indexing": "full-size radiographs, beside a loop of pydicom and eager torch",
    "vectors": "a million vectors, with and without filters, beside exact search",
    "scale": "whole HTTP queries on a large index, beside a small one",
    "rebuild": "an incremental rebuild, beside a full one",
    "waits": "everything else that a user waits for, beside ten times its size",
    "gpu": "the towers on a GPU, beside eager float32",
}


def main() -> None:
    listed = "\n".join(f"  {name:9} {what}" for name, what in BENCHMARKS.items())
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, epilog=listed, formatter_class=layout)
    parser.add_argument("names", nargs="*", metavar="NAME", help="which to run; by default, all")
    parser.add_argument("--model", type=Path, help="a folder that radseek train wrote")
    parser.add_argument("--corpus", type=Path, help="paired studies, of which up to 300 are used")
    parser.add_argument("--dir", type=Path, help="keep the data here, for later runs; 7 GB of it is the large index")
    parser.add_argument("--images", type=int, default=10_000_000, help="in the large index")
    parser.add_argument("--infinity", type=Path, help="the infinity_emb program, in an environment of its own")
    given = parser.parse_args()
    if unknown := set(given.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench((given.dir or Path(scratch)).absolute(), given.model, given.corpus, given.images, given.infinity)
        bench.folder.mkdir(parents=True, exist_ok=True)
        for name in given.names or BENCHMARKS:
            print(f"\n{name}: {BENCHMARKS[name]}", flush=True)
            import_module(f"benchmarks.{name}").run(bench)


if __name__ == "__main__":
    terminal.run(main)
