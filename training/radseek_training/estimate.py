"""Roughly how long training and indexing will take, from figures measured on two cores with bfloat16."""

from collections.abc import Sequence

from radseek.corpus import Study
from radseek.machine import has_gpu, processors
from radseek_training.recipe import Recipe

# In seconds of one core.
_DECODE, _DECODE_PER_MB, _ENCODE, _TRAIN = 0.004, 0.005, 0.024, 0.08  # for a picture
_REPORT, _FIT = 0.02, 0.04  # for a study
_START = 40
_GPU_GAIN = 20


def estimate_minutes(studies: Sequence[Study], recipe: Recipe) -> int:
    sample = [study.images[0] for study in studies[:: 1 + len(studies) // 20] if study.images]
    megabytes = sum(file.size for file in sample) / 1e6 / max(1, len(sample))
    pictures = sum(min(len(study.images), 3 * recipe.series.frames) for study in studies)
    training = 0.8 * sum(bool(study.images and study.text) for study in studies)
    decoded, towers, rest = float(pictures), 0.0, _REPORT * len(studies)
    if closed := recipe.closed_form:
        fitted = min(training, closed.max_studies)
        decoded += min(fitted * pictures / max(1, len(studies)), closed.max_pictures)
        rest += _FIT * fitted
    if loop := recipe.loop:
        seen = min(loop.epochs * training, (loop.max_steps or 2**62) * loop.batch * loop.accumulation)
        towers += _TRAIN * seen * (recipe.image.members if closed and recipe.image else 4)
    towers += _ENCODE * decoded * (6 if loop else 1)
    seconds = decoded * (_DECODE + _DECODE_PER_MB * megabytes) + towers / (_GPU_GAIN if has_gpu() else 1) + rest
    return max(1, round((_START + seconds / processors() ** 0.8 / 2**0.2) / 60))
