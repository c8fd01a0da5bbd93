"""The training reports as rows of numbers: their terms, and the gist of their findings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse
import torch
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from radseek.model.lexical import Lexicon, term_counts
from radseek.model.text_head import TextHead, gist
from radseek.model.towers import Towers
from radseek.progress import Observer, batched, track
from radseek.reports import Report
from radseek.vectors import Vectors, normalise

_GIST_WEIGHT = 0.5
_AXES = 800


@dataclass(frozen=True)
class TextFeatures:
    lexicon: Lexicon
    centre: Vectors
    axes: Tensor  # (terms + gist) x axes
    rows: Tensor  # reports x axes
    phrases: Tensor  # the gist of each finding of each report, alone
    phrase_owners: Tensor

    def head(self, projection: Tensor, bias: Tensor) -> TextHead:
        """The head that maps a report as `rows @ projection + bias` does."""
        weights = (self.axes @ projection).numpy()
        terms = len(self.lexicon.terms)
        from_phrase, phrase_bias = _ridge(self.phrases, (self.rows @ projection + bias)[self.phrase_owners])
        return TextHead(
            **vars(self.lexicon),
            centre=self.centre,
            from_terms=weights[:terms],
            from_gist=_GIST_WEIGHT * weights[terms:],
            bias=bias.numpy(),
            from_phrase=from_phrase.numpy(),
            phrase_bias=phrase_bias.numpy(),
        )


def text_features(reports: Sequence[Report], towers: Towers, seed: int, observer: Observer) -> TextFeatures:
    # Where no report affirms anything, any statements give the features their size.
    texts = [text for report in reports for text in report.findings] or [each.text for each in reports[0].statements]
    places = {text: place for place, text in enumerate(sorted(set(texts), key=lambda text: (len(text), text)))}
    batches = batched(track(places, len(places), "Encoding reports", observer), 256)
    statements = np.concatenate([towers.statement_features(batch) for batch in batches])
    centre = statements.mean(0)
    stated = [[places[text] for text in report.findings] for report in reports]
    gists = np.stack([gist(statements[rows], centre) for rows in stated])

    lexicon = fit_lexicon(reports)
    table = scipy.sparse.hstack([_term_table(reports, lexicon), scipy.sparse.csr_array(_GIST_WEIGHT * gists)], "csr")
    _, strengths, axes = randomized_svd(table, min(_AXES, *table.shape), n_iter=2, random_state=seed)
    axes = axes[strengths > 1e-4 * strengths[0]].T
    return TextFeatures(
        lexicon,
        centre,
        torch.from_numpy(axes),
        torch.from_numpy(table @ axes),
        phrases=torch.from_numpy(normalise(statements - centre)[[row for rows in stated for row in rows]]),
        phrase_owners=torch.tensor([owner for owner, rows in enumerate(stated) for _ in rows], dtype=torch.long),
    )


def fit_lexicon(reports: Sequence[Report]) -> Lexicon:
    """The terms that two or more reports use. One that is used once teaches nothing, and may be a name."""
    uses = Counter(term for report in reports for term in set().union(*term_counts(report)))
    terms = sorted(term for term, count in uses.items() if count >= 2)
    counts = np.array([uses[term] for term in terms], np.float32)
    return Lexicon(np.array(terms, np.uint32), 1 + np.log((1 + len(reports)) / (1 + counts)))


def _term_table(reports: Sequence[Report], lexicon: Lexicon) -> scipy.sparse.csr_array:
    columns, weights = zip(*map(lexicon.weigh, reports), strict=True)
    parts = (np.concatenate(weights), np.concatenate(columns), np.cumsum([0, *map(len, columns)]))
    return scipy.sparse.csr_array(parts, shape=(len(reports), len(lexicon.terms)))


def _ridge(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Weights and bias, under a penalty of the mean eigenvalue."""
    input_mean, target_mean = inputs.mean(0).nan_to_num(), targets.mean(0).nan_to_num()
    centred = inputs - input_mean
    scatter = centred.T @ centred
    penalty = scatter.diag().mean() + 1e-3
    weights = torch.linalg.solve(scatter + penalty * torch.eye(len(scatter)), centred.T @ (targets - target_mean))
    return weights, target_mean - input_mean @ weights
