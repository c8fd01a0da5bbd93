import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radseek.errors import InputError
from radseek.reports import MAX_CHARACTERS, Report, is_abnormal

# Each case is a text, then the stance that it takes on some of its words.
STANCES = [
    ("No change in the pneumothorax.", {"pneumothorax": "affirmed"}),
    ("No significant interval change in the left effusion.", {"effusion": "affirmed"}),
    ("The pneumothorax has resolved.", {"pneumothorax": "denied"}),
    ("The pneumothorax has not resolved.", {"pneumothorax": "affirmed"}),
    ("The effusion has nearly resolved.", {"effusion": "affirmed"}),
    ("Interval resolution of the effusion.", {"effusion": "denied"}),
    ("Partial resolution of the effusion.", {"effusion": "affirmed"}),
    ("The nodule is no longer seen.", {"nodule": "denied"}),
    ("No pneumothorax but a small effusion.", {"pneumothorax": "denied", "effusion": "affirmed"}),
    ("No consolidation, large effusion or pneumothorax.", {"effusion": "denied", "pneumothorax": "denied"}),
    ("No consolidation, effusion, or pneumothorax is seen.", {"consolidation": "denied", "pneumothorax": "denied"}),
    ("No pneumothorax, mild cardiomegaly.", {"pneumothorax": "denied", "cardiomegaly": "affirmed"}),
    ("There is no effusion and there is a nodule.", {"effusion": "denied", "nodule": "affirmed"}),
    ("Cardiomegaly without edema.", {"Cardiomegaly": "affirmed", "edema": "denied"}),
    ("The heart is enlarged and the effusion has resolved.", {"enlarged": "affirmed", "effusion": "denied"}),
    ("Cardiomegaly persists and the effusion has resolved.", {"Cardiomegaly": "affirmed", "effusion": "denied"}),
    ("Effusion and pneumothorax are not identified.", {"Effusion": "denied", "pneumothorax": "denied"}),
    ("The heart is not enlarged.", {"heart": "denied", "enlarged": "denied"}),
    ("No abnormality apart from a granuloma.", {"abnormality": "denied", "granuloma": "affirmed"}),
    ("Apart from a granuloma, the lungs are clear.", {"granuloma": "affirmed", "lungs": "normal"}),
    ("The lungs are clear of infiltrate.", {"infiltrate": "denied"}),
    ("Heart size, hila, and vessels are within normal limits.", {"Heart": "normal", "vessels": "normal"}),
    ("Loss of the normal lordosis.", {"lordosis": "affirmed"}),
    ("No opacity to suggest pneumonia.", {"pneumonia": "denied"}),
    ("Basilar opacity may represent pneumonia.", {"opacity": "affirmed", "pneumonia": "doubted"}),
    ("Pneumonia cannot be excluded.", {"Pneumonia": "doubted"}),
    ("Cannot rule out a small pneumothorax.", {"pneumothorax": "doubted"}),
    ("New nodule, not seen on the prior study.", {"nodule": "affirmed"}),
    ("Evaluate for effusion.", {"effusion": "context"}),
    ("Pneumothorax: None.", {"Pneumothorax": "denied"}),
    ("A 1.5 cm nodule. No effusion.Mild edema.", {"1.5 cm nodule": "affirmed", "edema": "affirmed"}),
    ("There is no pleural\neffusion.\nLarge heart", {"effusion": "denied", "heart": "affirmed"}),
    ("INDICATION: Pneumonia.\nHISTORY: Cancer.\nFINDINGS: Nodule.", {"Pneumonia": "context", "Cancer": "context"}),
    ("Indication: Cough.\nThe heart is enlarged.", {"Cough": "context", "enlarged": "affirmed"}),
    ("No change of the pneumothorax.", {"pneumothorax": "affirmed"}),
    ("If there is pneumonia, repeat the study.", {"pneumonia": "context"}),
    ("The pneumothorax resolved completely.", {"pneumothorax": "denied"}),
    ("The tube has been withdrawn 2 cm.", {"tube": "affirmed"}),
    ("No changes of edema.", {"edema": "denied"}),
    ("Stable cardiomegaly with clear lungs.", {"cardiomegaly": "affirmed", "lungs": "normal"}),
    ("The lungs are clear and hyperinflated.", {"hyperinflated": "affirmed"}),
    ("The heart is larger than normal.", {"heart": "affirmed"}),
    ("No pneumothorax, right pleural effusion persists.", {"pneumothorax": "denied", "effusion": "affirmed"}),
    ("Pneumothorax persists after the drain has been removed.", {"Pneumothorax": "affirmed", "drain": "denied"}),
    ("Following removal of the tube there is a pneumothorax.", {"tube": "denied", "pneumothorax": "affirmed"}),
    ("Slight clearing of the infiltrate.", {"infiltrate": "affirmed"}),
    ("NO PLEURAL\nEFFUSION\nLARGE HEART.NO MASS.RIGHT NODULE", {"EFFUSION": "denied", "HEART": "affirmed"}),
    ("Pneumothorax: no. Effusion:\nNone", {"Pneumothorax": "denied", "Effusion": "denied"}),
    ("Effusion resolved since prior.", {"Effusion": "denied"}),
    ("No consolidation, large effusion, pneumothorax.", {"effusion": "denied", "pneumothorax": "denied"}),
    ("No pneumothorax, large effusion.", {"effusion": "affirmed"}),
    ("INDICATION: cough. COMPARISON: none. Large effusion.", {"cough": "context", "effusion": "affirmed"}),
    ("右侧气胸未见明显增多，肺纹理未见增多。", {"气胸": "affirmed", "肺纹理": "denied"}),
    ("右侧未见积液 左侧大量积液", {"右侧": "denied", "左侧": "affirmed"}),
    ("双肺未见结节，肿块，实变。", {"肿块": "denied", "实变": "denied"}),
    ("心影大于正常。既往肺癌病史。不考虑结核。", {"心影": "affirmed", "肺癌": "context", "结核": "denied"}),
    ("未见胸腔积液。", {"积液": "denied"}),
    ("两肺未见结节、肿块，心影增大。", {"结节": "denied", "肿块": "denied", "心影": "affirmed"}),
    ("右叶可见无回声结节，未见血流信号。", {"结节": "affirmed", "血流": "denied"}),
    ("气胸较前无明显变化。", {"气胸": "affirmed"}),
    ("气胸较前未见明显改变。", {"气胸": "affirmed"}),
    ("气胸已吸收。", {"气胸": "denied"}),
    ("积液较前部分吸收。", {"积液": "affirmed"}),
    ("未见气胸但有少量积液。", {"气胸": "denied", "积液": "affirmed"}),
    ("右肺结节不伴钙化。", {"结节": "affirmed", "钙化": "denied"}),
    ("右肺斑片影，考虑肺炎。", {"斑片": "affirmed", "肺炎": "doubted"}),
    ("结核不除外。", {"结核": "doubted"}),
    ("肺炎可能性大。", {"肺炎": "doubted"}),
    ("腺体回声均匀，余回声欠均匀。", {"腺体": "normal", "欠均匀": "affirmed"}),
    ("临床诊断：肺炎。影像表现：心影增大。", {"肺炎": "context", "心影": "affirmed"}),
]


@pytest.mark.parametrize(("text", "expected"), STANCES)
def test_stance(text, expected):
    statements = [each for sentence in Report(text).sentences for each in sentence.statements]
    assert {words: next(each.stance for each in statements if words in each.text) for words in expected} == expected


@pytest.mark.parametrize(
    ("text", "body"),
    [
        ("INDICATION: Cough.\nCOMPARISON: None.\nFINDINGS: Clear.\nIMPRESSION: Normal.", "Clear.\nNormal."),
        ("History: cough. Findings: clear. Impression: normal.", "clear.\nnormal."),
        ("FINDINGS\r\nClear   lungs.\r\n\r\nCONCLUSION\r\nNormal.", "Clear lungs.\nNormal."),
        ("City Hospital\nFindings: Clear.\nSigned by: A. Reader", "Clear."),
        ("A nodule.\nIMPRESSION: Benign.", "A nodule.\nBenign."),
        ("FINDINGS: Stable since the last exam: a nodule.", "Stable since the last exam: a nodule."),
        ("The findings are unchanged.", "The findings are unchanged."),
        ("INDICATION: Cough.\nFINDINGS:\nIMPRESSION: .", "INDICATION: Cough. FINDINGS: IMPRESSION: ."),
        ("HISTORY: Cough.\nFever.\n\nA nodule.\n\nIMPRESSION: Benign.", "A nodule.\nBenign."),
        ("IMPRESSION: Large heart. Comparison: none. Effusion.", "Large heart.\nEffusion."),
        ("FINDINGS: Clear.\nCLINICAL\xa0HISTORY: Cough. Fever.", "Clear."),
        ("COMPARISON: None.\nLarge effusion.\nIMPRESSION: See above.", "Large effusion.\nSee above."),
        ("INDICATION: cough\nLUNGS: A mass.\nIMPRESSION: As above.", "LUNGS: A mass.\nAs above."),
        ("INDICATION: Fever.\nKnown cancer.\nIMPRESSION: Clear.", "Clear."),
        ("Indication: pneumonia Findings: lungs clear Impression: normal", "lungs clear\nnormal"),
        ("FINDINGS:", "FINDINGS:"),
        ("【临床诊断】肺炎【检查所见】心影增大。【印象】心衰。", "心影增大。\n心衰。"),
        ("甲状腺大小形态如常。", "甲状腺大小形态如常。"),
    ],
)
def test_body_is_findings_and_impression_or_else_the_whole_text(text, body):
    assert Report(text).body == body


@pytest.mark.parametrize(
    "text", ["", " \n", "...", "x" * (MAX_CHARACTERS + 1), "x\udcff"], ids=["empty", "space", "dots", "long", "bytes"]
)
def test_unusable_text_is_refused(text):
    with pytest.raises(InputError, match=r"blank|limit|UTF-8"):
        Report(text)


PIECES = [
    "no ",
    "but ",
    ", ",
    ". ",
    "\n",
    "FINDINGS:",
    "History:",
    "effusion ",
    "1.",
    "未见",
    "，",
    "and ",
    "may ",
    "?",
]


@settings(derandomize=True, max_examples=300, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=25))
def test_any_text_has_a_body_and_ordered_statements_at_their_offsets(pieces):
    report = Report("".join(pieces) + "x")
    assert report.body
    assert report.statements
    end = 0
    for statement in report.statements:
        assert statement.start >= end
        assert report.text[statement.start : statement.end] == statement.text
        end = statement.end


@pytest.mark.parametrize(
    ("text", "abnormal"),
    [
        ("INDICATION: Cancer.\nFINDINGS: Stable contours. Both lungs are expanded. No effusion.", False),
        ("The lungs are clear. Possible small nodule.", True),
        ("Knee: a torn meniscus, with synovitis.", True),
        ("甲状腺大小形态如常，未见明确占位性病变。", False),
        ("甲状腺大小形态如常，左叶可见一低回声结节，未见血流信号。", True),
    ],
)
def test_abnormal_means_that_a_finding_is_affirmed_or_suspected(text, abnormal):
    assert is_abnormal(Report(text)) == abnormal
