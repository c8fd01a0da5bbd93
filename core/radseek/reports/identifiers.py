"""What in a report says who and when, and nothing about the images.

Each value has a shape of its own, so that no label takes the findings after it along.
"""

import re

MASK = "[removed]"
ACCESSION = r"accession(?:[ ](?:number|no\.?|\#))? | acc[ ]?(?:no\.?|\#) | 检查号 | 检查编号"
PATIENT_ID = r"mrn | medical[ ]record[ ](?:number|no\.?) | patient[ ]id | (?:患者|病人)(?:id|编号)"

_FIELD_START = r"(?:^|(?<=[\t|])|(?<=[ ]{2}))"
_NAME_LABEL = rf"(?:patient(?:'s)?|pt\.?)[ ]name | {_FIELD_START}name | (?:患者|病人)?姓[ ]{{0,4}}名"
_BIRTH_LABEL = r"dob | d\.o\.b\. | date[ ]of[ ]birth | birth[ ]?date | born(?:[ ]on)? | 出生(?:日期|年月)"
_ADDRESS_LABEL = rf"{_FIELD_START}address | (?:patient|home)[ ]address | (?:家庭)?[住地]址"
_ID_LABEL = rf"{ACCESSION} | {PATIENT_ID} | (?:住院|门诊|影像|病历|床)号"
_DATE_LABEL = r"(?:exam|study|report)[ ]date | ^date | (?:检查|报告|审核)(?:日期|时间)"
_DOCTOR_LABEL = r"""(?:referring|ordering|attending)[ ](?:physician|provider|doctor) | radiologist | signed
    | (?:申请|送检|检查|报告|审核|诊断)医[师生]"""
_NO_LABEL = (
    rf"(?!(?:{_NAME_LABEL}|{_BIRTH_LABEL}|{_ADDRESS_LABEL}|{_ID_LABEL}|{_DATE_LABEL}|[^\W\d_]{{2,20}}+)[:：]|dob\b)"
)
_COLON, _ANY_COLON = r"[ \t]*+[:：][ \t]*+", r"[ \t]*+[:：\#]?+[ \t]*+"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DATE = rf"""(?: \d{{1,4}}/\d{{1,2}}/\d{{2,4}} | \d{{1,4}}-(?:\d{{1,2}}|{_MONTH})-\d{{2,4}}
    | \d{{1,2}}\.\d{{1,2}}\.\d{{4}} | \d{{4}}\.\d{{1,2}}\.\d{{1,2}} | \d{{4}}年\d{{1,2}}月(?:\d{{1,2}}日)? | \d{{8}}
    | (?:\d{{1,2}}[ ])?{_MONTH}[ ](?:\d{{1,2}},?[ ])?\d{{4}}
    )(?!\d)(?:,?[ ](?:at[ ])?\d{{1,2}}:\d\d(?::\d\d)?(?:[ ]?[ap]m\b)?)?"""
# An initial, or a word that begins with a capital.
_WORD = rf"{_NO_LABEL}(?-i:[A-Z]\.|[A-ZÀ-Þ](?:[^\W\d_一-鿿]|['’-])*+)"
_MORE_WORDS = rf"(?:(?:,?[ ]|[,^])(?:(?:de|la|van|von|der|del|y)[ ])*{_WORD})"
_NAME = rf"(?:{re.escape(MASK)}|(?:dr\.?[ ])?{_WORD}{_MORE_WORDS}{{0,4}}|(?:(?!性别|年龄)[一-鿿]){{2,4}})"
# After "by", a lone word in capitals is rather CT or MRI.
_SIGNER = rf"(?=dr\b|(?-i:[A-Z][a-z.]|[A-Z]+,?[ ][A-Z])){_NAME}"

_FLAGS = re.IGNORECASE | re.MULTILINE | re.VERBOSE
_PERSONAL = rf"""(?<![a-z])(?:
      (?P<name>(?:{_NAME_LABEL}){_COLON}\n?){_NAME}
    | (?P<patient>{_FIELD_START}patient{_COLON}){_WORD}{_MORE_WORDS}{{1,4}}
    | (?P<birth>(?:{_BIRTH_LABEL}){_ANY_COLON})(?:{_DATE}|{re.escape(MASK)})
    | (?P<address>(?:{_ADDRESS_LABEL}){_COLON})(?:(?![ ]{{2}}|(?=[ ，])(?!.{_NO_LABEL}))[^\n\t|；。]){{1,120}})"""
_PERSONAL_FIELD = re.compile(_PERSONAL, _FLAGS)
_UNREAD = re.compile(
    rf"""{re.escape(MASK)} | {_PERSONAL}
    | (?<![a-z])(?:
          (?:{_ID_LABEL}){_ANY_COLON}[a-z-]{{0,8}}\d[a-z\d-]*
        | (?:{_DATE_LABEL}){_COLON}{_DATE}
        | (?:{_DOCTOR_LABEL}){_COLON}{_NAME}
        | (?:this[ ]report[ ](?:was|has[ ]been)[ ])?(?:(?:electronically|digitally)[ ])?
          (?:signed|dictated|transcribed|reported|verified|approved)[ ](?:on[ ][^\n.]{{1,30}}?[ ])?
          by:?\s{{1,8}}{_SIGNER}
        | (?-i:Dr\.?[ ][A-Z][a-z]+(?:[ ][A-Z][a-z]+)?)
        | (?<![\d.])(?<!ribs[ ])(?:[a-z]{{0,4}}\d{{6,}}|{_DATE}))""",
    _FLAGS,
)


def blank_identifiers(text: str) -> str:
    """With spaces for ids, dates and signatures, so that every offset stays."""
    return _UNREAD.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def mask_labelled(text: str) -> str:
    """Without a name, birth date or address that stands under such a label."""
    return _PERSONAL_FIELD.sub(lambda found: found[found.lastindex or 0] + MASK, text)
