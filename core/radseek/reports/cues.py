"""The words by which English and Chinese reports deny, doubt and merely ask.

Each pattern is in verbose mode, where a space matches nothing: `_` stands for white space.
"""

import re


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"_(?![a-z]*>)", r"\\s+", source), re.IGNORECASE | re.VERBOSE)


_ADVERBS = r"(?:(?:(?!nearly|part|incomplete|largely|mostly)[a-z]+ly|well|been|be|now|again|yet|since)_){0,3}"
_SEEN = r"""(?:seen|identified|visuali[sz]ed|visible|present|evident|apparent|appreciated|demonstrated
    |detected|noted|observed|found|shown|suspected|redemonstrated|confirmed|in_place)"""
_CHANGE = r"(?:changes?|increase|decrease|improvement|progression|worsening|difference|growth|resolution)"
_MUCH = r"(?:(?:significant|substantial|appreciable|interval|relevant|definite|further|gross|major|marked|any)_){0,3}"

# The groups are tried in this order at each place in a clause, so `inert` shields its words.
CUE = _pattern(rf"""
    (?P<inert>
        \b(?:no|without)_{_MUCH}(?!changes_(?:of|to_suggest|suggest)){_CHANGE}\b
      | \bnot_{_ADVERBS}(?:changed|increased_in|decreased|improved|resolved|cleared|removed
            |only|normal|clear|intact)\b
      | \b(?:partial|incomplete|near|nearly|almost|slight|some|mild|minimal|further)
            (?:[-\s]+(?:complete|total|interval))*
            _(?:resolution|clearing|removal)\b
      | \b(?:partially|partly|incompletely|nearly|almost|largely|mostly)(?:_completely)?_(?:resolved|cleared|removed)\b
      | \bwith_(?:and|or)_without\b | \bwithout_(?:iv_|intravenous_)?contrast\b
      | \bnot_{_ADVERBS}{_SEEN}_(?:previously|before
            |(?:on|in)_(?:the_)?(?:prior|previous|earlier|last|comparison|lateral|frontal))\b
      | \bnot_previously_{_SEEN}\b
      | \b(?:upper|top|high|borderline)[-\s]+(?:limits?_of_)?normal\b | (?<!limits\s)\bof_(?:the_)?normal_(?!size|cali)
      | \bno_(?:larger|smaller|bigger|worse|better|different|more_than)\b
      | (?:未见|无|没有)(?:明显|显著)?(?:变化|吸收|好转|缩小|进展|消失|减少)
      | (?:(?<=前)|(?<=气胸|积液|病灶|结节|肿块))(?:未见|无|没有)(?:明显|显著)?(?:改变|增大|增多)
      | (?:部分|大部|大部分|基本|有所|未完全|未|稍|略)(?:吸收|消失|消退)
      | 无(?:回声|名|痛|菌|症状|强化区|信号区)
      | (?:不|欠|失|非)(?:甚|太|去)?(?:正常|均匀|清晰|清楚|规整|规则|光滑|对称|通畅|锐利))
  | (?P<doubt_before>
        \b(?:can_?not|cannot|can't|could_not|not)_{_ADVERBS}(?:excluded|ruled_out)\b
      | \b(?:is|are|remains?)_{_ADVERBS}(?:possible|suspected|questioned|questionable|equivocal|uncertain
            |a_(?:possibility|consideration)|(?:thought_|felt_)?less_likely)\b
      | \bshould_be_(?:considered|excluded)\b | \b(?:versus|vs)\b
      | (?<=[^可])可能性?(?:较?大)?$ | 待排除?|待除外|待定 | (?:不除外|不排除|不能除外|不能排除|可疑)$ | [?？]\s*$)
  | (?P<doubt_after>
        \b(?:can_?not|cannot|can't|difficult_to|unable_to|(?:does|do)_not)_{_ADVERBS}(?:exclude|rule_out)\b
      | \b(?:possibl[ey]|probabl[ey]|likely|may|might|could|perhaps|presum(?:ed|ably)|question(?:able|ably|_of)?
            |equivocal|suspect(?:ed)?|suspici(?:ous|on)|concern(?:ing)?_for|worrisome|suggest(?:s|ing|ive|ion)?
            |favou?r(?:s|ed)?|differential|possibility|query)\b | \?(?=[a-z])
      | (?:不能|难以|无法|不)(?:完全)?(?:除外|排除) | 可能 | 考虑 | 可疑 | 疑似? | 似(?:可)?见 | 倾向)
  | (?P<ask_after>
        \b(?:(?:evaluat(?:e|ion)|assess(?:ment)?|check|screen(?:ing)?|correlat(?:e|ion))_(?:clinically_)?for
            |rule[-\s]out|r/o|to_(?:exclude|document|ensure|confirm)|history_of|if|recommend(?:ed)?|consider|please)\b
      | 既往 | 建议 | 必要时 | 请结合 | 以除外 | 以排除)
  | (?P<deny_before>
        \b(?:not|cannot|no_longer)_{_ADVERBS}{_SEEN}\b | :\s*no\W*$
      | \bresolved(?=_(?:since|compared|in_the|completely|fully)\b)
      | \b(?:has|have|had|is|are|was|were)_{_ADVERBS}
            (?:resolved|cleared|removed|disappeared|absent|excluded(?!_(?:on|from|in))|ruled_out|gone)\b
      | \b(?:resolved|absent|removed|negative|none|unlikely|ruled_out)\W*$
      | (?:已经?|完全|已完全|已经完全)(?:吸收|消失|消退|拔除|取出|排除|除外) | (?:消失|拔除|阴性|[(（]-[)）])$
      | (?:未见|未探及|未发现|未再)(?:明确|明显)?(?:显示)?$ | 未显示$ | 不明显$ | [:：]\s*无$)
  | (?P<deny_after>
        \b(?:no|not|without|neither|nor|never|negative_for|free_(?:of|from)|clear_of|absence_of|absent|lack_of
            |resolution_of|resolved|clearing_of|removal_of|w/o|neg_for|fail(?:s|ed)?_to_(?:show|demonstrate|reveal))\b
      | n't\b
      | 未(?:能)?(?:见|探及|发现|显示|及|闻及|触及|示|提示) | 无(?!法)
      | 没有 | 不伴 | 不考虑 | 否认 | 不(?=大|宽|厚|扩张|增))
  | (?P<normal>
        \b(?:normal(?:ly)?|unremarkable|clear(?!_of)|intact|well[-\s](?:expanded|aerated|inflated))\b
      | (?<=is\s)midline\b(?!_shift)
      | 正常 | 如常 | 均匀$ | 居中 | 通畅 | 锐利)
""")

SENTENCE_END = _pattern(r"""
    (?<!\bvs)(?<!\bdr)(?<!\be\.g)(?<!\bi\.e)(?<!\bapprox)(?<![.!?])[.!?]++(?=\s|$|(?-i:[A-Z][A-Za-z]))
  | [。！？]+ | (?<=[一-鿿])\. | \n\s*\n | (?<!:)\n(?=[ \t]*(?-i:[-•*]|\d+[.)、]|[A-Z][a-z]|[A-Z ]+:|[一-鿿]))
  | (?<![,:])(?<!\bor)(?<!\bno)(?<!\bof)\n(?=(?-i:NO|THE|THERE|LARGE|SMALL|MILD|MODERATE|LEFT|RIGHT|STABLE|NEW)\b)
""")
LIST_MARK = _pattern(r"\s*(?:[-•*]|\d{1,2}(?:[.)](?!\d)|、))\s*")

# What ends the reach of any cue. A Chinese list uses 、, so a comma ends it, unless a bare finding follows.
TURN = _pattern(r"""
    [;；] | 但是? | 然而
  | (?:，|(?<=[一-鿿]),|(?<=[一-鿿])[ ]+(?=[一-鿿]))(?!(?:结节|肿块|实变|积液|钙化|气胸|骨折|占位)(?:[，,、。]|$))
  | \b(?:but|however|although|though|whereas|while|except(?:_for)?|otherwise|after)\b
  | (?<!\bif\s)(?<!whether\s)\b(?=there_(?:is|are)_(?!no))
""")
# "Apart from X, ..." affirms X, as "... apart from X" does.
EXCEPTION = _pattern(r"\b(?:apart_from|aside_from|other_than|besides)\b")
JOINT = _pattern(r",\s*(?:(?:and|with)\b)? | \b(?:and|with)\b")
ALTERNATIVE = _pattern(r"\b(?:or|nor)\b")
# The last item of a list, whose predicate is said of all the items.
PLURAL = _pattern(r"\b(?:and|or|nor|are|were)\b")
VERB = _pattern(r"\b(?:is|are|was|were|has|have|appears?|remains?|persists?|shows?|demonstrates?)\b")
# A clause that has one of these is not normal, whatever else it calls so: "the lungs are clear and hyperinflated".
ABNORMAL = _pattern(r"""\b(?:than|above|below|evidence|upper_limits?|enlarged|increased|decreased
    |hyper\w+|hypo\w+|\w+megaly|mild(?:ly)?|moderate(?:ly)?|severe(?:ly)?|opacit\w+|nodules?|effusions?
    |low_(?:lung_)?volumes?)\b
  | [大小高低]于 | 较正常 | 增[大多粗高强] | 减[低少弱] | 结节 | 肿块 | 积液""")
# How a statement of its own begins, as against the next item of a list.
OPENING = _pattern(r"""\s*(?:there|the|an?|stable|unchanged|persistent|persisting|residual|new|mild(?:ly)?
    |moderate(?:ly)?|severe(?:ly)?|small|large|tiny|trace|minimal|slight(?:ly)?|increas(?:ed|ing)|worsening|normal
    |clear|acute_(?:left|right))\b""")
# Words before a cue that say nothing themselves, or only name the organ that a Chinese clause is about.
LEAD_IN = _pattern(r"""(?:[\s,]|(?:there|there's|this|these|it|which|is|are|was|has|have|been|and|with|the|an?
    |also|again|specifically|findings?|appearance|interval|complete|now|i|we|do|does|most)\b)*
  | (?:CDFI)?(?:(?!伴|可见|探及|并|结节|肿块|占位|积液|病灶|骨折|影)[一-鿿、])*""")
# "The heart is not enlarged" is one denial, with its subject.
PREDICATE = _pattern(
    rf"(?:not|n't)_(?:appear_)?{_ADVERBS}(?:enlarged|dilated|widened|thickened|distended|increased|elevated)"
)
BARE_ITEM_NEXT = _pattern(r"\s*large_\w+(?:_\w+)?,\s*\w+\W*$")

SIDE = re.compile(r"\b(?:left|right)\b|[左右]", re.IGNORECASE)
