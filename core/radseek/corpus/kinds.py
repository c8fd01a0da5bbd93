"""Whether a report could be about a study's images, going by their modality and body part."""

import re
from collections.abc import Iterable

from radseek.corpus.exams import Exam
from radseek.corpus.row import Row


def _patterns(**words: str) -> dict[str, re.Pattern[str]]:
    """English words stand alone; Chinese ones need not."""
    return {
        name: re.compile(rf"(?:(?<![a-z])|(?=[一-鿿]))(?:{each})(?:(?<=[一-鿿])|s?(?![a-z]))", re.IGNORECASE)
        for name, each in words.items()
    }


_MODALITIES = _patterns(
    radiograph="cr|dx|dr|xr|rg|cxr|x-? ?ray|radiograph[y]?|plain film|平片|x线|x光|胸片",
    ct="cta?|computed tomography|平扫|增强",
    mr="mr[ia]?|magnetic resonance|磁共振|核磁|平扫|增强",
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
    cervical="c-?spine|cervical|颈椎",
    thoracic="t-?spine|thoracic spine|胸椎",
    lumbar="ls?-?spine|lumbar|腰",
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
_SIDES = _patterns(left="left|lt|左", right="right|rt|右")
# Other lines name earlier and advised examinations too.
_EXAM_LINE = re.compile(
    r"^[^\w\n]*+(?:exam(?:ination)?|procedure|study|technique|检查(?:项目|名称|方法|部位))[ \t]*[:：】]\s*+([^\n.。]+)",
    re.IGNORECASE | re.MULTILINE,
)
_TITLE_LINE = re.compile(r"(?!.*(?:compar|prior|history|indication|对比|病史))([^.。,，:：]{2,60})(?:[:：].*)?", re.I)


def agrees(row: Row, exam: Exam, *, for_sure: bool) -> bool:
    """`for_sure` asks that the headers confirm all that the row says; else, only that they contradict none of it."""
    return not _contradicts(row, exam) and (not for_sure or _is_confirmed(row, exam))


def _contradicts(row: Row, exam: Exam) -> bool:
    lines = row.report.split("\n", 3)
    titles = [found[1] for line in lines[: min(3, len(lines) - 1)] if (found := _TITLE_LINE.fullmatch(line.strip()))]
    said = (row.modality, row.body_part, row.exam, " ".join([*titles, *_EXAM_LINE.findall(row.report)]))
    for patterns, stated in ((_MODALITIES, exam.modalities), (_PARTS, exam.body_parts), (_SIDES, exam.body_parts)):
        theirs = _named(patterns, " ".join(stated))
        if theirs and any(named and not named & theirs for named in (_named(patterns, words) for words in said)):
            return True
    return False


def _is_confirmed(row: Row, exam: Exam) -> bool:
    if row.modality and not _kinds(_MODALITIES, [row.modality]) & _kinds(_MODALITIES, exam.modalities):
        return False
    rest = row.exam
    for pattern in _MODALITIES.values():
        rest = pattern.sub("", rest)
    parts = _kinds(_PARTS, exam.body_parts)
    return all(
        _kinds(_PARTS, [words]) & parts or any(part in words.casefold() for part in parts)
        for words in (row.body_part, row.exam if any(map(str.isalpha, rest)) else "")
        if words
    )


def clashes(row: Row, exam: Exam) -> bool:
    """Plain enough to outweigh an id. A mammogram may be stored as a radiograph, and a PET with only its CT."""
    ours, theirs = _kinds(_MODALITIES, [row.modality]), _kinds(_MODALITIES, exam.modalities)
    return bool(theirs) and not ours & theirs and ours | theirs <= {"radiograph", "ct", "mr", "ultrasound"}


def _kinds(patterns: dict[str, re.Pattern[str]], texts: Iterable[str]) -> set[str]:
    """A text that is not known stands for itself."""
    return {kind for text in texts for kind in _named(patterns, text) or {text.casefold()}}


def _named(patterns: dict[str, re.Pattern[str]], text: str) -> set[str]:
    return {name for name, pattern in patterns.items() if pattern.search(text)} if text else set()
