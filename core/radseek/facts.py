"""What is known of a study beside its pictures and its report: what filters go by, and what a hit shows."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

_SEXES = {"M": "M", "MALE": "M", "男": "M", "男性": "M", "F": "F", "FEMALE": "F", "女": "F", "女性": "F", "O": "O"}
_AGE = re.compile(r"(\d{1,3})(?:\.\d+)?\s*(?:(Y|周?岁|$|(?:FE)?MALE)|(M(?:O\w*)?\b|个?月)|[WD周天日])", re.IGNORECASE)
# What anonymisers write for everybody. It neither names a patient nor contradicts one.
_NOBODY = re.compile(r"anon(?:ym(?:ous|i[sz]ed))?|unknown|removed|none|0+|x+", re.IGNORECASE)
MAX_AGE = 125


@dataclass(frozen=True, slots=True)
class Facts:
    accession: str = ""
    study_uid: str = ""
    day: date | None = None
    sex: str = ""
    age: int | None = None  # in years, at the study
    modalities: tuple[str, ...] = ()
    body_parts: tuple[str, ...] = ()
    views: tuple[str, ...] = ()

    def completed_by(self, other: Facts) -> Facts:
        return Facts(
            self.accession or other.accession,
            self.study_uid or other.study_uid,
            self.day or other.day,
            self.sex or other.sex,
            other.age if self.age is None else self.age,
            labels(*self.modalities, *other.modalities),
            labels(*self.body_parts, *other.body_parts),
            labels(*self.views, *other.views),
        )


def known(identifier: str) -> str:
    return "" if _NOBODY.fullmatch(identifier) else identifier


def person(patient_id: str) -> str:
    """As ids are compared; empty for nobody. Leading zeros do not count, since spreadsheets drop them."""
    return known(patient_id).lstrip("0")


def label(text: str) -> str:
    """A modality, a body part or a view, as filters compare it."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).upper()[:64]


@lru_cache(4096)  # also so that a million studies share one tuple
def labels(*texts: str) -> tuple[str, ...]:
    return tuple(sorted(set(filter(None, map(label, texts)))))


def read_sex(text: str) -> str:
    return _SEXES.get(text.upper().partition(" ")[0], "")


def read_day(text: str) -> date | None:
    """From YYYYMMDD, or from YYYY.MM.DD as old headers have it."""
    with suppress(ValueError):
        return date.fromisoformat(text.replace(".", ""))
    return None


def read_age(text: str, born: date | None = None, day: date | None = None) -> int | None:
    """From "045Y", "45", "6个月" and the like; or else from the dates."""
    years = None
    if (found := _AGE.match(text)) and (int(found[1]) or not text.upper().startswith("000Y")):  # an anonymiser's
        years = int(found[1]) if found[2] is not None else int(found[1]) // 12 if found[3] else 0
    elif born and day and born.year > 1900:
        years = day.year - born.year - ((day.month, day.day) < (born.month, born.day))
    return years if years is not None and 0 <= years <= MAX_AGE else None


def merged(facts: Iterable[Facts]) -> Facts:
    whole = NOTHING
    for each in facts:
        whole = each if whole is NOTHING else whole.completed_by(each)
    return whole


NOTHING = Facts()
