"""A corpus: the studies that a model is trained on, or that an index holds."""

from radseek.corpus.corpus import Corpus, split_name
from radseek.corpus.study import Skipped, Study

__all__ = ["Corpus", "Skipped", "Study", "split_name"]
