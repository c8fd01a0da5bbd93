"""What in a report says who and when, and nothing about the images."""

import re
from collections.abc import Iterable
from itertools import permutations
from unicodedata import normalize

MASK = "[removed]"

# A value runs to the end of its line or field, or to the next label.
_VALUE = r"(?:(?![ \t]{2}|[ ][A-Z][A-Za-z]+(?:[ ][A-Za-z]+)?:|[ ，,][一-鿿]{2,4}[:：])[^\n\t|;；。]){1,120}"
_COLON = r"[ \t]*[:：#][ \t]*"
_PERSONAL = r"""patient(?:'s)?[ ]name | (?:^|(?<=[\t|])|(?<=[ ]{2}))(?:name|patient|address)
    | (?:patient|home)[ ]address | dob | d\.o\.b\. | date[ ]of[ ]birth | birth[ ]?date
    | (?:患者|病人)?姓[ ]*名 | 出生(?:日期|年月) | (?:家庭)?[住地]址"""
ACCESSION = r"accession(?:[ ](?:number|no\.?|\#))? | acc[ ]?(?:no\.?|\#) | 检查号 | 检查编号"
PATIENT_ID = r"mrn | medical[ ]record[ ](?:number|no\.?) | patient[ ]id | (?:患者|病人)(?:id|编号)"
_CLERICAL = r"""(?:exam|study|report)[ ]date | ^date | (?:referring|ordering)[ ](?:physician|provider|doctor)
    | (?:住院|门诊|影像|病历|床)号 | (?:检查|报告|审核)(?:日期|时间) | (?:申请|送检|检查|报告|审核|诊断)医[师生]"""
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE

_PERSONAL_FIELD = re.compile(rf"(?<![a-z])(?P<label>(?:{_PERSONAL}){_COLON})(?-i:{_VALUE})", _FLAGS)
_UNREAD = re.compile(
    rf"""{re.escape(MASK)}
    | (?<![a-z])(?:{_PERSONAL} | {_CLERICAL}){_COLON}(?-i:{_VALUE})
    | (?<![a-z])(?:{ACCESSION} | {PATIENT_ID})[ \t]*[:：\#]?[ \t]*[a-z-]*\d[a-z\d-]*
    | (?:^|(?<=[.。]))[ \t*]*(?:this[ ]report[ ](?:was|has[ ]been)[ ])?(?:(?:electronically|digitally)[ ])?
        (?:signed|dictated|transcribed|reported|verified|approved)[ ]by\b[:\s]*
        [^\n]*?(?=$|[ ](?:addendum|impression|findings):)
    | \b(?-i:Dr\.?[ ][A-Z][a-z]+(?:[ ][A-Z][a-z]+)?)
    | (?<![\d.])(?: \d{{1,4}}([-/])\d{{1,2}}\1\d{{2,4}} | \d{{1,2}}\.\d{{1,2}}\.\d{{4}} | \d{{4}}\.\d{{1,2}}\.\d{{1,2}}
        | \d{{4}}年\d{{1,2}}月(?:\d{{1,2}}日)? | \b(?:\d{{1,2}}[ -])?{_MONTH}[ -](?:\d{{1,2}},?[ ])?\d{{4}}
      )(?!\d)(?:,?[ ](?:at[ ])?\d{{1,2}}:\d\d(?::\d\d)?(?:[ ]?[ap]m\b)?)?
    | (?<![a-z\d.])[a-z]{{0,4}}\d{{6,}}""",
    _FLAGS,
)
# Surnames and anonymisers' placeholders that reports use as words. Alone, one is a name only after a title.
_ORDINARY = frozenset(
    """the and no non not new old may can will day long short small large little low high young white black gray grey
    brown green clear normal good well sharp dense hard head neck chest heart lung hand foot arm back bone rib hip joint
    body brain colon liver base apex lobe field line wall arch ring cross post left right upper lower middle mild free
    stable acute air gas near far major minor hill test patient anonymous anon unknown sample phantom report name
    mass stone stent tube spur scar cyst node fluid
    male female baby mr mrs ms dr jr sr de la van von do so an in on is to""".split()  # noqa: SIM905
)
_CHINESE = re.compile("[一-鿿]")
_TITLE = r"\b(?:mr|mrs|ms|miss|mx)\.?\s+"


def blank_identifiers(text: str) -> str:
    """With spaces for ids, dates and signatures, so that every offset stays."""
    return _UNREAD.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def mask_person(text: str, names: Iterable[str]) -> str:
    """Without these names of its patient, or a name, birth date or address that stands under such a label."""
    text, names = normalize("NFC", text), [normalize("NFC", name) for name in names]
    lowered = text.casefold()
    for name in sorted({group for name in names for group in name.split("=")}, key=lambda name: (-len(name), name)):
        if (parts := re.findall(r"[^\W\d_]+", name)[:4]) and any(_may_hold(lowered, part) for part in parts):
            text = re.sub(_spellings(parts), MASK, text, flags=re.IGNORECASE)
    return _PERSONAL_FIELD.sub(rf"\g<label>{MASK}", text)


def _may_hold(lowered: str, part: str) -> bool:
    """Most reports name nobody, and a pattern takes long to compile."""
    return (part[0] if _CHINESE.match(part) else part.casefold()) in lowered


def _spellings(parts: list[str]) -> str:
    if _CHINESE.search(whole := "".join(parts)):
        return "|".join([r"\s*".join(whole)] * (len(whole) > 1) + [rf"{whole[0]}(?=先生|女士|小姐|某)"])
    orders = (order for count in range(len(parts), 1, -1) for order in permutations(parts, count))
    together = [r"[\s,.^_'-]*".join(order) for order in orders if sum(map(len, order)) > 4]
    alone = [part for part in parts if len(part) > 2 and part.lower() not in _ORDINARY]
    titled = [_TITLE + part for part in parts if len(part) > 1]
    return rf"(?<![a-z])(?:{'|'.join([*together, *titled, *alone]) or '(?!)'})(?![a-z])"
