"""Whether a report could be about a study's images, going by their modality and body part."""

import re
from collections.abc import Iterable

from radseek.corpus.exams import Exam
from radseek.corpus.row import Row


def _patterns(**words: str) -> dict[str, re.Pattern[str]]:
    """English words stand alone; Chinese ones need not."""
    return {name: re.compile(rf"(?<![a-z])(?:{each})s?(?![a-z])", re.IGNORECASE) for name, each in words.items()}


_MODALITIES = _patterns(
    radiograph="cr|dx|dr|xr|rg|cxr|x-? ?ray|radiograph[y]?|plain film|平片|x线|x光|胸片|放射",
    ct="cta?|computed tomography",
    mr="mr[ia]?|magnetic resonance|磁共振|核磁",
    ultrasound="us|ultrasound|sonogra(?:m|phy)|超声|彩超|b超",
    mammogram="mg|mammo(?:gram|graphy)?|钼靶",
    nuclear="nm|pt|pet|spect|核医学",
    fluoroscopy="xa|rf|dsa|fluoro(?:scopy)?",
)
_PARTS = _patterns(
    chest="chest|thorax|lung|cxr|胸(?!椎)|肺",
    abdomen="abdomen|abd|kub|liver|腹|肝",
    pelvis="pelvis|盆",
    head="head|brain|skull|头|颅|脑",
    neck="neck|thyroid|颈(?!椎)|甲状腺",
    spine="[ctl]?-?spine|lumbar|椎|脊",
    breast="breast|乳",
    shoulder="shoulder|肩",
    elbow="elbow|肘",
    wrist="wrist|腕",
    hand="hand|手",
    hip="hip|髋",
    knee="knee|膝",
    ankle="ankle|踝",
    foot="foot|feet|足",
)
# The line that names the examination, or a title in capitals. Other lines name earlier and advised ones too.
_TITLE = re.compile(
    r"(?im:^\W*(?:exam(?:ination)?|procedure|study|technique|检查(?:项目|名称|方法|部位))[ \t]*[:：】]\s*)([^\n.。]+)"
    r"|\A\W*((?:[A-Z][A-Z/-]+ ){0,3}[A-Z][A-Z/-]+)\b|\A([^\n。，,]{2,14}[:：\n])"
)


def agrees(row: Row, exam: Exam, *, for_sure: bool) -> bool:
    """`for_sure` asks that the headers confirm all that the row says; else, only that they contradict none of it."""
    title = " ".join(part for found in _TITLE.findall(row.report) for part in found)
    for patterns, given, stated in (
        (_MODALITIES, row.modality, exam.modalities),
        (_PARTS, row.body_part, exam.body_parts),
    ):
        theirs = _kinds(patterns, stated)
        if given and (for_sure or theirs) and not _kinds(patterns, [given]) & theirs:
            return False
        for words in (row.exam, title):
            named = {name for name, pattern in patterns.items() if pattern.search(words)}
            if named and theirs & set(patterns) and not named & theirs:
                return False
    return True


def clashes(row: Row, exam: Exam) -> bool:
    """Plain enough to outweigh an id. A mammogram may be stored as a radiograph, and a PET with only its CT."""
    ours, theirs = _kinds(_MODALITIES, [row.modality]), _kinds(_MODALITIES, exam.modalities)
    return bool(theirs) and not ours & theirs and ours | theirs <= {"radiograph", "ct", "mr", "ultrasound"}


def _kinds(patterns: dict[str, re.Pattern[str]], texts: Iterable[str]) -> set[str]:
    """A text that is not known stands for itself."""
    return {
        kind
        for text in texts
        for kind in [name for name, pattern in patterns.items() if pattern.search(text)] or [text.casefold()]
    }
