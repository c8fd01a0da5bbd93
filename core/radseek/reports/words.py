"""The words of a statement as full-text search compares them: stems in English, characters and pairs in Chinese."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

# A word, or a Chinese character: the term that names it, then those of which any shows that it is meant.
Unit = tuple[str, tuple[str, ...]]

_RUN = re.compile(r"[一-鿿]+|[^\W_一-鿿]+")
# What gives a stance or a side, or only holds a sentence together.
_EMPTY_CHINESE = re.compile(
    "未能?(?:见|探及|发现|显示|及)|[可似]见|探及|显示|提示|不?明显|没有|不伴|考虑|可能性?大?|可疑|疑似|不除外|不排除|待排|"
    "[左右双两]侧|[左右双的]|无(?!回声|名|痛|菌)"
)
_ORGANS = "肺肝肾脾脑叶"  # words of one character
_EMPTY = frozenset(
    """a an the of in on at to for from by with without and or nor but as is are was were be been being has have had it
    its this that these those there which who also again any no not neither never non seen noted identified present
    visualized visualised demonstrated observed appreciated evident evidence appears appear shows show finding findings
    left right bilateral bilaterally both side sided sides rt lt possible possibly probable probably likely may might
    could can cannot perhaps suspected suspicious suspicion concerning question questionable suggest suggests suggesting
    suggestive represent represents representing consistent compatible excluded exclude rule out evaluate absent absence
    negative neg query versus vs l r s case cases patient patients find me""".split()  # noqa: SIM905
)
# Radiology has a Latin, a Greek and an English word for most things.
_SAME = {
    "cardiomegaly": "heart enlarged",
    "hepatomegaly": "liver enlarged",
    "splenomegaly": "spleen enlarged",
    "hepatosplenomegaly": "liver spleen enlarged",
    "thyromegaly": "thyroid enlarged",
    "ventriculomegaly": "ventricle enlarged",
    "lymphadenopathy": "lymph node enlarged",
    "adenopathy": "lymph node enlarged",
    "cardiac": "heart",
    "pulmonary": "lung",
    "hepatic": "liver",
    "splenic": "spleen",
    "renal": "kidney",
    "cerebral": "brain",
    "gastric": "stomach",
    "osseous": "bone",
    "bony": "bone",
    "spinal": "spine",
    "basal": "base",
    "basilar": "base",
    "bibasal": "base",
    "bibasilar": "base",
    "apex": "apical",
    "biapical": "apical",
    "hilum": "hilar",
    "hila": "hilar",
    "calculus": "stone",
    "calculi": "stone",
    "bleed": "hemorrhage",
    "bleeding": "hemorrhage",
    "broken": "fracture",
    "tumour": "tumor",
    "hemidiaphragm": "diaphragm",
    "hemidiaphragms": "diaphragm",
    "hyperexpanded": "hyperinflated",
    "hyperexpansion": "hyperinflated",
    "hyperaerated": "hyperinflated",
    "hyperaeration": "hyperinflated",
    "hydropneumothorax": "pneumothorax pleural effusion",
    "nephrolithiasis": "kidney stone",
    "cholelithiasis": "gallstone",
    "embolism": "embolus",
    "emboli": "embolus",
    "ischemia": "ischemic",
    "ischaemia": "ischemic",
    "torn": "tear",
    "disk": "disc",
    "disks": "disc",
    "lobar": "lobe",
    "sinuses": "sinus",
    "ventricular": "ventricle",
    "massive": "huge",
    "rul": "upper lobe",
    "lul": "upper lobe",
    "rml": "middle lobe",
    "rll": "lower lobe",
    "lll": "lower lobe",
    "ptx": "pneumothorax",
    "big": "enlarged",
    "copd": "chronic obstructive lung disease",
    "cvc": "central venous catheter",
    "picc": "picc central venous catheter",
    "spur": "osteophyte",
    "spurs": "osteophyte",
    "spurring": "osteophyte",
}
_SAME_PHRASES: dict[re.Pattern[str], str | Callable[[re.Match[str]], str]] = {
    # An opposite is a word of its own.
    re.compile(r"\bnon[- ](?=[a-z])"): "non",
    re.compile("[不欠非][甚太]?(清[晰楚]?|均匀?|规[则整]|光滑|钙化)"): lambda found: f" non{ord(found[1][0])} ",
    re.compile(r"\bmass effect\b"): "masseffect",
    re.compile(r"\bw/o\b"): "without",
    re.compile(r"\b(picc|jugular|subclavian|ij|central)(?: venous)? (?:line|catheter)s?\b"): r"\1 cvc",
    re.compile(r"\bpleural fluid\b|\bfluid (?:in the \w* ?pleural \w+|around the \w* ?lungs?)"): "pleural effusion",
    re.compile(r"\bair[- ]space\b"): "airspace",
    re.compile(r"\blarge heart\b|\bheart (?:size )?is (?:\w+ly )?large\b"): "cardiomegaly",
}
_SPELLING = re.compile(r"^(?:dextro|levo|laevo)(?=scol|curv|conv)|^o(?=e[ds])|a(?=em)")
_ENDING = re.compile(
    r"""(?<=\w{4})(?:ifications?|ified|ifying|ific|osity|osities|ities|ity|ations?|ated|ating|ates?|ative|ements?|
    atous|ata|atic|asis|ases|osis|oses|otic|ulous|ular|ules?|ions?|ive|ous|ings?|ed|ies|ic|al|ar|um|us|ae|es|as
    |(?<=thora)(?:ces|x)|(?<=r)r(?:ing|ed)|(?<!e)y|[aei])$|(?<=\w\w[^s])s$""",
    re.VERBOSE,
)


def units(text: str) -> list[Unit]:
    """In the order of the text, each once."""
    found: list[Unit] = []
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    for phrase, same in _SAME_PHRASES.items():
        text = phrase.sub(same, text)
    for run in _RUN.findall(_EMPTY_CHINESE.sub(" ", text)):
        if "一" <= run[0] <= "鿿":
            # Chinese has no spaces, so a character counts where it has one of the same neighbours.
            pairs = list(map("".join, pairwise(run)))
            for at, each in enumerate(run):
                found.append((each, (each,) if each in _ORGANS or not pairs else tuple(pairs[max(0, at - 1) : at + 1])))
        elif run not in _EMPTY:
            found += [(stem, (stem,)) for stem in map(_stem, _SAME.get(run, run).split())]
    return list(dict.fromkeys(found))


@lru_cache(2**14)
def _stem(word: str) -> str:
    """So that "atelectatic" meets "atelectasis", which the stemmers for ordinary English keep apart."""
    return _ENDING.sub("", _SPELLING.sub("", word), 1)
