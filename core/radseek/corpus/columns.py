"""Tell a table's columns by their names, in English and Chinese."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from radseek.errors import InputError

# Names are compared without case, spaces or punctuation. Those before a bar win over those after it.
_NAMES = {
    "image": "image | imagepath imagefile dicompath 图像 图片 图像路径 | filename filepath file path 文件名 文件路径",
    "report": "report | reporttext reportbody reportcontent radiologyreport fullreport resulttext "
    "报告 报告内容 报告正文 报告文本 检查报告 影像报告 | linetext narrative text",
    "findings": "findings finding 影像表现 影像学表现 影像所见 检查所见 影像描述 超声所见 超声描述 所见",
    "impression": "impression impressions conclusion conclusions 诊断结论 诊断意见 影像诊断 影像学诊断 检查结论 "
    "超声提示 超声诊断 印象 结论 | 诊断",
    "history": "indication indications history clinicalhistory reasonforexam 临床诊断 病史 临床病史",
    "addendum": "addendum 补充报告",
    "study_id": "studyid",
    "study_uid": "studyuid studyinstanceuid 检查uid 检查实例uid",
    "accession": "accession accessionnumber accessionno accessionnum accessionnbr accessionid accessionnumbers accno "
    "accnum acc 检查号 检查编号 检查流水号 | 登记号 影像号 申请单号",
    "patient_id": "patientid 患者id 病人id 患者编号 病人编号 患者号 病人号 | mrn patientmrn medicalrecordnumber "
    "subjectid patid pid 病历号",
    "date": "studydate examdate dateofexam examinationdate studydatetime examdatetime performeddate servicedate "
    "dateofservice 检查日期 | examtime 检查时间 | date 日期",
    "modality": "modality modalitycode modalitytype 设备类型 检查类型 检查类别 模态",
    "body_part": "bodypart bodypartexamined 检查部位 部位",
    "exam": "exam examination procedure examdescription studydescription proceduredescription examname examtype "
    "检查项目 检查名称",
    "status": "reportstatus resultstatus 报告状态 | status 状态 审核状态",
    "line": "line lineno linenumber linenum linenbr reportline 行号",
    "view": "view viewposition projection 体位 投照体位",
    "sex": "sex patientsex gender patientgender 性别 患者性别",
    "age": "age patientage ageatexam 年龄 患者年龄",
    "split": "split",
    "labels": "labels",
    "name": "name ptname patientname patientsname fullname patient firstname lastname surname givenname familyname "
    "姓名 患者姓名 病人姓名",
}
_KNOWN = {
    name: (field, rank)
    for field, names in _NAMES.items()
    for rank, group in enumerate(names.split("|"))
    for name in group.split()
}
TEXTS = ("history", "report", "findings", "impression", "addendum")  # in a report's order
Places = dict[str, list[int]]
_SEVERAL = ("name", "exam", "modality", "body_part", "view", "sex", "age")  # whose columns add up


def parse_choices(choices: Sequence[str]) -> dict[str, str]:
    """From `report=Befund` and the like."""
    chosen = {field.strip(): name for field, _, name in (choice.partition("=") for choice in choices)}
    if not all(field in _NAMES and name.strip() for field, name in chosen.items()):
        raise InputError(f"--column takes FIELD=NAME, where FIELD is one of: {', '.join(_NAMES)}.")
    return chosen


def recognise(cells: Sequence[str], chosen: Mapping[str, str]) -> list[tuple[str, int] | None]:
    """Each cell's field and rank, if it names one."""
    known = _KNOWN | {_plain(name): (field, -1) for field, name in chosen.items()}
    return [known.get(_plain(cell)) if len(cell) < 100 else None for cell in cells]


def place_columns(header: Sequence[str], chosen: Mapping[str, str], table: str) -> Places:
    found, listed = recognise(header, chosen), ", ".join(filter(str.strip, header))[:500]
    if re.search(r"\d{4}|\d[/.-]\d|[^,]{41}|\w{4}\.(?:,|$)|。", listed):  # then it is a patient's row, and no header
        listed = "no row of column names"
    places: Places = {}
    for field in _NAMES:
        ranked = [(each[1], place) for place, each in enumerate(found) if each and each[0] == field]
        if field in chosen and (not ranked or min(ranked)[0] >= 0):
            raise InputError(f"{table} has no column named {chosen[field]} (found: {listed}).")
        if best := [place for rank, place in ranked if rank == min(ranked)[0] or field in _SEVERAL]:
            places[field] = best
        if len(best) > 1 and field not in _SEVERAL:
            names = " and ".join(header[place] for place in best)
            raise InputError(f"{table} has two columns for {field} ({names}). Choose one with --column, or rename one.")
    if not {"image", "report", "findings", "impression"} & set(places):
        raise InputError(
            f"{table} has no column of report text or of images (found: {listed}). Name one with --column report=NAME."
        )
    return places


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()
