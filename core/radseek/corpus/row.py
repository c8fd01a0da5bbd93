"""A row of a table, or a report's own file, as far as Radseek reads it."""

from dataclasses import dataclass

from radseek.corpus.damage import is_rounded
from radseek.corpus.texts import Text
from radseek.facts import Facts, known, labels, read_age, read_day, read_sex


@dataclass(frozen=True, slots=True)
class Row:
    where: str
    image: str = ""
    text: Text = ""
    study_id: str = ""
    study_uid: str = ""
    accession: str = ""
    file_name: str = ""  # without its extension; an image or its folder may have the same
    file_folder: str = ""  # the name of the folder that it is in, below the reports' own
    patient_id: str = ""
    names: tuple[str, ...] = ()  # of the patient: only to mask them
    date: str = ""  # YYYYMMDD
    modality: str = ""
    body_part: str = ""
    exam: str = ""
    view: str = ""
    sex: str = ""
    age: str = ""
    status: str = ""
    line: str = ""
    split: str = ""
    labels: str = ""

    @property
    def report(self) -> str:
        return str(self.text)

    @property
    def facts(self) -> Facts:
        accession, uid = ("" if is_rounded(each) else known(each) for each in (self.accession, self.study_uid))
        kinds = (labels(each) for each in (self.modality, self.body_part, self.view))
        return Facts(accession, uid, read_day(self.date), read_sex(self.sex), read_age(self.age), *kinds)
