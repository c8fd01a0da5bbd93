"""Report text: its sections, its sentences, and what each affirms, denies or doubts."""

from radseek.reports.abnormal import is_abnormal
from radseek.reports.report import MAX_CHARACTERS, TEXT_RULE, Report, Sentence
from radseek.reports.sections import Role
from radseek.reports.statements import Stance, Statement

__all__ = ["MAX_CHARACTERS", "TEXT_RULE", "Report", "Role", "Sentence", "Stance", "Statement", "is_abnormal"]
