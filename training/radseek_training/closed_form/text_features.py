"""The training reports as rows of numbers: their bodies, their histories, and the topics of their findings."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
import scipy.sparse
import torch
from sklearn.cluster import MiniBatchKMeans
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from radseek.model.lexical import Lexicon, Terms, body_terms, history_terms, stems
from radseek.model.text_head import FindingsHead, HistoryHead, TextHead, Topics, gist
from radseek.progress import Observer, track
from radseek.reports import Report
from radseek.vectors import Vectors, normalise
from radseek_training.closed_form.regression import Linear

_GIST_WEIGHT = 0.5
_BODY_AXES, _HISTORY_AXES = 800, 200
_MIN_HISTORIES = 50
_TOPICS, _TOPIC_WORDS = 192, 1500
_MIN_USES = 3  # of a topic: a rarer one teaches nothing, and would keep one report's sentence in the model


@dataclass(frozen=True)
class TermAxes:
    """A table of terms, reduced to its main axes."""

    lexicon: Lexicon
    axes: Tensor  # columns x axes
    rows: Tensor  # reports x axes


@dataclass(frozen=True)
class TextFeatures:
    centre: Vectors
    body: TermAxes
    history: TermAxes
    has_history: Tensor
    found: Topics
    topics: Tensor  # reports x anchors

    @property
    def history_rows(self) -> Tensor:
        """Centred, with zeros where there is no history: its absence says nothing."""
        return (self.history.rows - self._usual_history) * self.has_history[:, None]

    def body_head(self, fitted: Linear) -> TextHead:
        """The head that maps a report as `fitted` maps its row."""
        from_terms, from_gist = np.split((self.body.axes @ fitted.weights).numpy(), [len(self.body.lexicon.terms)])
        return TextHead(
            **vars(self.body.lexicon),
            centre=self.centre,
            from_terms=from_terms,
            from_gist=_GIST_WEIGHT * from_gist,
            bias=fitted.bias.numpy(),
        )

    def history_head(self, fitted: Linear) -> HistoryHead:
        from_terms, bias = self.history.axes @ fitted.weights, -self._usual_history @ fitted.weights
        return HistoryHead(**vars(self.history.lexicon), from_terms=from_terms.numpy(), bias=bias.numpy())

    def findings_head(self, axes: Tensor) -> FindingsHead:
        return FindingsHead(**vars(self.found), axes=axes.numpy(), usual=(self.topics.mean(0) @ axes).numpy())

    @property
    def _usual_history(self) -> Tensor:
        return self.history.rows[self.has_history].mean(0)


def text_features(
    reports: Sequence[Report], encode: Callable[[Sequence[str]], Vectors], seed: int, observer: Observer
) -> TextFeatures:
    # Where no report affirms anything, any statements give the features their size.
    texts = [text for report in reports for text in report.findings] or [each.text for each in reports[0].statements]
    places = {text: place for place, text in enumerate(sorted(set(texts), key=lambda text: (len(text), text)))}
    batches = batched(track(places, len(places), "Encoding reports", observer), 256)
    statements = np.concatenate([encode(batch) for batch in batches])
    centre = statements.mean(0)
    stated = [[places[text] for text in report.findings] for report in reports]

    gists = scipy.sparse.csr_array(_GIST_WEIGHT * np.stack([gist(statements[rows], centre) for rows in stated]))
    lexicon, table = _term_table(list(map(body_terms, reports)))
    body = _reduce(lexicon, scipy.sparse.hstack([table, gists], "csr"), _BODY_AXES, seed)

    lexicon, table = _term_table(list(map(history_terms, reports)))
    has_history = torch.from_numpy(np.diff(table.indptr) > 0)
    history = _reduce(lexicon, table, _HISTORY_AXES if has_history.sum() >= _MIN_HISTORIES else 0, seed)

    words = _lexicon([stems(report.findings) for report in reports], _TOPIC_WORDS)
    found = Topics(**vars(words), centre=centre, usual_words=0 * words.rarity, anchors=statements[:0])
    uses = [row for rows in stated for row in rows]
    usual = found.describe(list(places), statements)[uses or slice(None), len(centre) :].mean(0)
    described = (found := replace(found, usual_words=usual)).describe(list(places), statements)
    found = replace(found, anchors=_find_anchors(normalise(described), uses, seed))
    topics = torch.from_numpy(np.stack([found.topics(described[rows]) for rows in stated]))
    return TextFeatures(centre, body, history, has_history, found, topics)


def _lexicon(reports: Sequence[Terms], limit: int | None = None) -> Lexicon:
    """Of the terms that two or more reports use. One that is used once teaches nothing, and may be a name."""
    uses = Counter(term for groups in reports for term in set().union(*(counts for counts, _ in groups)))
    terms = sorted(sorted((term for term in uses if uses[term] >= 2), key=lambda term: (-uses[term], term))[:limit])
    counts = np.array([uses[term] for term in terms], np.float32)
    return Lexicon(np.array(terms, np.uint32), 1 + np.log((1 + len(reports)) / (1 + counts)))


def _term_table(reports: Sequence[Terms]) -> tuple[Lexicon, scipy.sparse.csr_array]:
    lexicon = _lexicon(reports)
    columns, weights = zip(*map(lexicon.weigh, reports), strict=True)
    parts = (np.concatenate(weights), np.concatenate(columns), np.cumsum([0, *map(len, columns)]))
    return lexicon, scipy.sparse.csr_array(parts, shape=(len(reports), len(lexicon.terms)))


def _reduce(lexicon: Lexicon, table: scipy.sparse.csr_array, count: int, seed: int) -> TermAxes:
    axes = np.zeros((table.shape[1], 0), np.float32)
    if count:
        _, strengths, found = randomized_svd(table, min(count, *table.shape), n_iter=2, random_state=seed)
        axes = found[strengths > 1e-4 * strengths[0]].T
    return TermAxes(lexicon, torch.from_numpy(axes), torch.from_numpy(table @ axes))


def _find_anchors(statements: Vectors, uses: Sequence[int], seed: int) -> Vectors:
    """The centres of clusters of the statements. `uses` has a statement's row once for each report that makes it."""
    if not (count := min(_TOPICS, len(set(uses)), len(uses) // _MIN_USES)):
        return statements[:0]
    weights = np.bincount(uses, minlength=len(statements))
    clusters = MiniBatchKMeans(count, batch_size=2048, random_state=seed).fit(statements, sample_weight=weights)
    return normalise(clusters.cluster_centers_[np.bincount(clusters.labels_, weights, count) >= _MIN_USES])
