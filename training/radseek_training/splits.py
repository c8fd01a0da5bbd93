"""Which studies are for training, for choosing and for testing."""

from collections.abc import Collection
from dataclasses import replace

from radseek.corpus import Corpus, Skipped, Study
from radseek.digest import digest
from radseek.facts import person


def read_pairs(corpus: Corpus, splits: Collection[str], skipped: Skipped) -> list[Study]:
    """The studies of these splits that have images and a report, each with its patient and split filled in."""
    pairs = [
        replace(study, patient_id=person(study.patient_id) or study.id)
        for study in corpus.read(skipped, splits)
        if study.images and study.text
    ]
    if not any(study.split for study in pairs):
        pairs = [replace(study, split=split_of(study.patient_id)) for study in pairs]
    return [study for study in pairs if study.split in splits]


def split_of(patient_id: str) -> str:
    """Eight patients in ten train. The id alone decides, so nobody changes sides as an archive grows."""
    return {0: "test", 1: "val"}.get(int(digest("split", patient_id), 16) % 10, "train")
