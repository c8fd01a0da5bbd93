"""Time `radseek check` on a synthetic export, and on one ten times as large.

python benchmarks/check.py [FILES]    # of the smaller one; 10,000 by default
"""

import os
import subprocess
import sys
import tempfile
import time
from io import BytesIO
from pathlib import Path

import numpy as np

from radseek_cli.sample import radiograph

FILES_IN_A_STUDY = 4
MARK = "9999999"


def write_export(folder: Path, files: int) -> None:
    dataset, template = radiograph(np.zeros((8, 8), np.uint16), MARK), BytesIO()
    dataset.StudyInstanceUID = f"1.2.{MARK}"
    dataset.save_as(template, enforce_file_format=True)
    rows = ["Accession,MRN,Report"]
    for study in map(str, range(10**6, 10**6 + files // FILES_IN_A_STUDY)):
        (folder / "export" / study).mkdir(parents=True)
        for name in map(str, range(FILES_IN_A_STUDY)):
            (folder / "export" / study / name).write_bytes(template.getvalue().replace(MARK.encode(), study.encode()))
        rows.append(f"{study},P{study},{'The heart is normal in size. ' * 10}")
    (folder / "ris.csv").write_text("\n".join(rows))


def measure(files: int) -> tuple[float, float]:
    """Seconds, and megabytes at the peak."""
    with tempfile.TemporaryDirectory() as folder:
        write_export(Path(folder), files)
        command, began = (
            [sys.executable, "-m", "radseek_cli", "check", "export", "--reports", "ris.csv"],
            time.monotonic(),
        )
        usage = os.wait4(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL).pid, 0)[2]
        return time.monotonic() - began, usage.ru_maxrss / 1024


if __name__ == "__main__":
    smaller = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    (seconds, memory), (more_seconds, more_memory) = measure(smaller), measure(10 * smaller)
    print(f"{seconds:.1f} s and {memory:.0f} MB; ten times the files, {more_seconds:.1f} s and {more_memory:.0f} MB.")
    print(f"Ratios: {more_seconds / seconds:.1f} in time, {more_memory / memory:.1f} in memory.")
