"""A corpus: the studies that a model is trained on, or that an index holds."""

from radseek.corpus.corpus import Corpus
from radseek.corpus.reasons import Skipped
from radseek.corpus.study import Study
from radseek.corpus.table import split_name

__all__ = ["Corpus", "Skipped", "Study", "split_name"]
