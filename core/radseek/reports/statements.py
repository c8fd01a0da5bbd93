"""Divide running text into sentences, and those into what they affirm, deny or doubt."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

from radseek.reports import cues
from radseek.reports.sections import trim

Span = tuple[int, int]
_PUNCTUATION = " \t\r\n.,;:!。，；：！、"
# How far a rule looks along a clause, so that text without full stops still takes linear time.
_REACH = 200


class Stance(StrEnum):
    AFFIRMED = "affirmed"
    DOUBTED = "doubted"
    DENIED = "denied"
    NORMAL = "normal"  # "the lungs are clear"
    CONTEXT = "context"  # asked about, advised, or told as history


@dataclass(frozen=True, slots=True)
class Statement:
    """A stretch of a sentence with one stance, its cue words included."""

    text: str
    start: int
    stance: Stance

    @property
    def end(self) -> int:
        return self.start + len(self.text)


_STANCES = {"deny": Stance.DENIED, "doubt": Stance.DOUBTED, "ask": Stance.CONTEXT, "normal": Stance.NORMAL}


def find_sentences(text: str, start: int, end: int) -> Iterator[Span]:
    """The sentences of `text[start:end]`, without list numbers."""
    ends = [match.end() for match in cues.SENTENCE_END.finditer(text, start, end)]
    for first, last in pairwise([start, *ends, end]):
        mark = cues.LIST_MARK.match(text, first, last)
        first, last = trim(text, mark.end() if mark else first, last)
        if any(map(str.isalnum, text[first:last])):
            yield first, last


def find_statements(text: str, start: int, end: int) -> Iterator[Statement]:
    """The statements of the sentence `text[start:end]`, in order."""
    for clause in _clauses(text, start, end):
        marks = _stances(text, *trim(text, *clause, _PUNCTUATION))
        for (first, stance), (last, _) in pairwise(marks):
            first, last = trim(text, first, last, _PUNCTUATION)
            if any(map(str.isalnum, text[first:last])):
                yield Statement(text[first:last], first, stance)


def _clauses(text: str, start: int, end: int) -> Iterator[Span]:
    """The spans that no cue reaches out of."""
    for turn in cues.TURN.finditer(text, start, end):
        yield from _split_exceptions(text, start, turn.start())
        start = turn.end()
    yield from _split_exceptions(text, start, end)


def _split_exceptions(text: str, start: int, end: int) -> Iterator[Span]:
    if exception := cues.EXCEPTION.search(text, start, end):
        yield from _split_joints(text, start, exception.start())
        start = exception.end()
        if (comma := text.find(",", start, end)) >= 0:
            yield start, comma
            start = comma + 1
    yield from _split_joints(text, start, end)


def _split_joints(text: str, start: int, end: int) -> Iterator[Span]:
    """Split at each comma, "and" or "with" that begins a new statement, not the next item of a list."""
    item_start, last_cue, has_verb = start, None, False
    for joint in cues.JOINT.finditer(text, start, end):
        found = (cue.lastgroup for cue in cues.CUE.finditer(text, item_start, joint.start()))
        last_cue = [last_cue, *(kind for kind in found if kind != "inert")][-1]
        has_verb = has_verb or bool(cues.VERB.search(text, item_start, joint.start()))
        item_start = joint.end()
        right = text[item_start : min(end, item_start + _REACH)]
        if _begins_statement(joint[0].lower(), right, last_cue, after_verb=has_verb):
            yield start, joint.start()
            start, last_cue, has_verb = item_start, None, False
    yield start, end


def _begins_statement(joint: str, right: str, last_cue: str | None, *, after_verb: bool) -> bool:
    item = cues.JOINT.split(right, maxsplit=1)[0]
    own_verb = cues.VERB.search(item) and not cues.ALTERNATIVE.search(item)
    if own_verb and (after_verb or (last_cue == "deny_after" and joint.strip() == ",")):
        return True
    if last_cue in ("normal", "deny_before", "doubt_before") and joint != "and":
        return True
    if not cues.OPENING.match(right) or (joint.endswith("and") and not last_cue and not after_verb):
        return False  # "the heart and the lungs ..."
    if last_cue == "deny_after" and cues.BARE_ITEM_NEXT.match(right) and not cues.OPENING.match(right, len(item) + 1):
        return False  # "no mass, large effusion, pneumothorax"
    alternative = cues.ALTERNATIVE.search(right)  # "no mass, large effusion or ..." is a list
    return not alternative or bool(cues.CUE.search(right, 0, alternative.start()))


def _stances(text: str, start: int, end: int) -> list[tuple[int, Stance]]:
    """Where each stance of a clause begins; the last mark is the clause's end."""
    marks = [(start, Stance.AFFIRMED)]
    for cue in cues.CUE.finditer(text, start, end):
        kind, _, reach = str(cue.lastgroup).partition("_")
        if kind == "inert" or (kind == "normal" and cues.ABNORMAL.search(text, *_around(cue.start(), start, end))):
            continue
        stance = _STANCES[kind]
        since, current = marks[-1]
        # "No opacity to suggest pneumonia" doubts nothing, and "if it has not resolved" denies nothing.
        if current is Stance.CONTEXT or (current is Stance.DENIED and (kind, reach) != ("doubt", "before")):
            continue
        if stance is not current:
            whole = reach != "after" or bool(cues.PREDICATE.match(text, cue.start(), end))
            marks.append((_scope_start(text, since, cue.start(), whole=whole), stance))
    return [*marks, (end, Stance.AFFIRMED)]


def _around(place: int, start: int, end: int) -> Span:
    return max(start, place - _REACH), min(end, place + _REACH)


def _scope_start(text: str, since: int, cue: int, *, whole: bool) -> int:
    """Where the statement of the cue at `cue` begins. `whole`: the cue speaks of the words before it."""
    window = max(since, cue - _REACH)
    piece = max(since, text.rfind(",", window, cue) + 1)
    if whole:
        return since if cues.PLURAL.search(text, piece, cue) else piece
    return next((start for start in (window, piece) if cues.LEAD_IN.fullmatch(text, start, cue)), cue)
