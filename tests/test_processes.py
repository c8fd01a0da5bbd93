import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from helpers import free_port, loopback_only, sample_rows, write_table
from radseek.corpus import Corpus, Skipped
from radseek.errors import InputError
from radseek.model.config import CARD
from radseek_training import processes
from radseek_training.recipe_files import read_recipe
from radseek_training.train import train
from recipes import END_TO_END, EVERYTHING

STEPS = 3


def test_two_processes_have_the_gradients_of_one_on_the_joined_batch(sample, recipe, tmp_path):
    rows = sample_rows(sample)[:90]
    table = write_table(tmp_path / "t.csv", rows + [row | {"image": rows[0]["image"]} for row in rows[1::5]])
    # With BERT, so that dropout takes part.
    (tmp_path / "both.toml").write_text(END_TO_END.replace("'lstm'", f"'{recipe.parent / 'bert'}'"))
    switches = [each for each in EVERYTHING if not each.startswith(("series", "loop.accumulation", "sampling"))]

    def run(launcher, name, accumulation):
        more = [*switches, "loop.batch=8", f"loop.max_steps={STEPS}", f"loop.accumulation={accumulation}"]
        command = [sys.executable, *launcher, Path(__file__).with_name("gradients.py"), "train", table]
        command += ["--out", tmp_path / name, "--recipe", tmp_path / "both.toml", *(f"--set={each}" for each in more)]
        environment = os.environ | {"GRADIENTS": str(tmp_path), "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)
        assert done.returncode == 0, done.stderr
        assert done.stdout.count("Trained on") == 1
        return json.loads((tmp_path / name / CARD).read_text())

    with loopback_only():
        address = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
        together = run(["-m", "torch.distributed.run", "--nproc-per-node=2", *address], "together", 1)
    alone = run([], "alone", 2)
    assert (together["processes"], together["recipe"]["loop"]["accumulation"]) == (2, 1)
    assert together["gradients"]["history"]["losses"] == pytest.approx(
        alone["gradients"]["history"]["losses"], abs=1e-3
    )
    for step in range(STEPS):
        first, second, expected = (torch.load(tmp_path / f"{who}-{step}.pt") for who in (0, 1, "alone"))
        assert sum(each is not None and bool(each.any()) for each in expected) > 40
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        torch.testing.assert_close(first, expected, rtol=1e-3, atol=1e-4)


def test_a_recipe_without_steps_is_refused_in_two_processes(sample, recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "count", lambda: 2)
    with pytest.raises(InputError, match="Run it in one process"):
        train(Corpus(path=sample), tmp_path / "model", read_recipe(str(recipe)), Skipped())
