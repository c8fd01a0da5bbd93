"""Take a patient's name out of a report."""

import re
from collections.abc import Iterable
from itertools import permutations
from unicodedata import normalize

from radseek.reports.identifiers import MASK, mask_labelled

# Surnames and anonymisers' placeholders that reports use as words. Alone, one is a name only after a title.
_ORDINARY = frozenset(
    """the and no non not new old may can will day long short small large little low high young white black gray grey
    brown green clear normal good well sharp dense hard head neck chest heart lung hand foot arm back bone rib hip joint
    body brain colon liver base apex lobe field line wall arch ring cross post left right upper lower middle mild free
    stable acute air gas near far major minor hill test patient anonymous anon unknown sample phantom report name
    mass stone stent tube spur scar cyst node fluid
    male female baby mr mrs ms dr jr sr de la van von do so an in on is to""".split()  # noqa: SIM905
)
_CHINESE_WORDS = frozenset(
    {"张力", "高密", "高度", "周围", "方向", "马尾", "白质", "黄斑", "明显", "正常", "常规", "平扫"}
)
_CHINESE = re.compile("[一-鿿]")
_TITLE = r"\b(?:mr|mrs|ms|miss|mx)\.?\s+"
_EPONYM = r"(?:'s)? (?:fracture|disease|sign|syndrome|cyst|node|deformity|lesion|tumou?r|lymphoma|catheter|rod|line)"


def mask_person(text: str, names: Iterable[str]) -> str:
    """Without these names of its patient, or a name, birth date or address that stands under such a label."""
    text = mask_labelled(normalize("NFC", text))
    for name in sorted({group for name in names for group in name.split("=")}, key=lambda name: (-len(name), name)):
        plain, chinese, parts = _plain(text), "".join(_CHINESE.findall(name)), name_parts(name)
        # Most reports name nobody, and a pattern takes long to compile.
        patterns = _chinese(chinese) if chinese[:1] and chinese[0] in text else []
        patterns += _spellings(parts) if any(part in plain for part in parts if len(part) > 1) else []
        for found in reversed(list(re.finditer("|".join(patterns), plain)) if patterns else []):
            text = text[: found.start()] + MASK + text[found.end() :]
    return text


def name_parts(name: str) -> list[str]:
    """Those that are not Chinese, in lower case and without accents."""
    return re.findall(r"[^\W\d_一-鿿]+", _plain(normalize("NFC", name)))


def _plain(text: str) -> str:
    """Letter for letter, so that offsets stay."""
    if text.isascii():
        return text.lower()
    return "".join((normalize("NFD", each)[0] if each < "\u2000" else each).lower()[0] for each in text)


def _chinese(name: str) -> list[str]:
    whole = [r"(?<![增升抬])" + r"\s*".join(name)] if len(name) > 1 and name not in _CHINESE_WORDS else []
    return [*whole, rf"{name[0]}(?=先生|女士|小姐|某)"]


def _spellings(parts: list[str]) -> list[str]:
    orders = (order for count in range(4, 1, -1) for order in permutations(parts[:4], count))
    together = [r"[\s,.^_'-]".join(order).replace("]", "]*" if sum(map(len, order)) > 4 else "]+") for order in orders]
    alone = [f"{part}(?!{_EPONYM})" for part in parts if len(part) > 2 and part not in _ORDINARY]
    titled = [_TITLE + part for part in parts if len(part) > 1]
    return [rf"(?<![a-z\[])(?:{each})(?![a-z])" for each in (*together, *titled, *alone)]
