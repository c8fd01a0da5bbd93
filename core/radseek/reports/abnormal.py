"""Tell an abnormal report from a normal one by its text, for any body part."""

import re

from radseek.reports.report import Report

# Normal reports affirm things too ("stable contours", "both lungs are expanded"), so a finding must be named.
_FINDING = re.compile(
    r"""\b\w{2,}(?:osis|oses|otic|itis|ritic|ophytes?|omas?|omata|omatous|megaly|pathy|ectomy|otomy|plasty|ectasis|ectasia|ectatic
        |[ao]edema|penia|penic|listhesis|thorax(?<!hemithorax)|cele|lithiasis|plasia|trophy)\b
    | \b(?:abnormal|abscess|aneurysm|angulat|atelecta|atroph|blunt|bulg|bull[ao]|calcif|calcul[iu]|cancer|cathet|cavita
        |clips?\b|collaps|compress|congest|consolidat|crowd|curvature|cyst|defect|deform|degenerat|densit|deviat|device
        |dilat|disease|dislocat|displac|distend|edema|oedema|effusion|elevat|embol|emphysem|enlarg|erosi|eventrat|fibro
        |flatten|fluid|foreign|fractur|fusion|ha?emorrhag|hardware|herni|hyper|hypo|implant|increased|infarct|infect
        |infiltrat|inflamm|irregular|lesion|lucen|malignan|mass(?:es)?\b|metasta|narrow|neoplas|nodul|obstruct|occlu
        |opaci|stimulator|pacemaker|picc|plaque|pneumo|polyp|post[-\s]?(?:op|surg)|prominen|prosthe|ruptur|scar|sclero
        |shift|spondyl|spur|stent|stone|sublux|surgical|sutur|swell|tear|thicken|thromb|tortuo|tube\b|tumou?r|widen|wires?\b
        |low\s+(?:lung\s+)?volume|(?:venous|central)\s+line|(?:is|slightly|mildly)\s+large|copd|cabg)
    | 结节 | 肿 | 块 | 占位 | 病灶 | 病变 | 积[液气水] | 气胸 | 钙化 | 结石 | 囊性 | 息肉 | 骨折 | 脱位 | 出血
    | 梗 | 栓 | 炎 | 癌 | 瘤 | 变性 | 硬化 | 实变 | 斑[片块] | 条索
    | 增[大多粗厚宽高强生] | 扩[大张] | 缩小 | 萎缩 | 减[低少弱] | 狭窄 | 突出 | 膨出
    | [不欠](?:均|规|清|光) | 失常 | 异常 | 饱满 | 丰富 | 回声区 | 强回声 | 声影 | 术后 | 切除 | 导管 | 支架""",
    re.IGNORECASE | re.VERBOSE,
)
_REST_OF_THE_WORD = re.compile("[a-z]*", re.IGNORECASE)


def finding_words(text: str) -> list[str]:
    """Those that name a finding, as against where it is or how large."""
    return [found[0] + "".join(_REST_OF_THE_WORD.findall(text, found.end())[:1]) for found in _FINDING.finditer(text)]


def is_abnormal(report: Report) -> bool:
    """Whether it affirms or suspects any finding, be it an old, slight or surgical one."""
    return any(_FINDING.search(text) for text in report.findings)
