import os

import pytest

from radseek import InputError, machine
from radseek_service.settings import read_settings


@pytest.mark.parametrize(
    ("files", "processors", "decoders"),
    [
        ({}, 64, 64),
        ({"cpu.max": "max 100000", "memory.max": "max"}, 64, 64),
        ({"cpu.max": "250000 100000"}, 3, 3),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000", "memory.max": str(2**32)}, 64, 4),
        ({"memory/memory.limit_in_bytes": str(2**29)}, 64, 1),
    ],
)
def test_threads_and_decoders_follow_a_containers_limits(tmp_path, monkeypatch, files, processors, decoders):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert (machine.processors(), machine.decoder_count()) == (processors, decoders)


@pytest.mark.parametrize(
    "template", ["javascript:open({accession})", "viewer/{accession}", "https://v/", "https://v/{mrn}"]
)
def test_a_viewer_template_that_is_no_link_to_a_study_is_refused(monkeypatch, template):
    monkeypatch.setenv("RADSEEK_VIEWER_URL", template)
    with pytest.raises(InputError, match="RADSEEK_VIEWER_URL"):
        read_settings()
