"""How a model was made. Its folder keeps this, and encoding never reads it."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from radseek.model.config import CARD
from radseek_training.closed_form.fit import Fitted
from radseek_training.evaluation.results import Retrieval
from radseek_training.gradient.tune import Tuned
from radseek_training.recipe import Recipe


class Card(BaseModel, frozen=True):
    recipe: Recipe
    seed: int
    processes: int  # each took the recipe's batch
    shuffled_pairs: bool
    continues: str | None  # the fingerprint of the model that it started from
    studies: int
    pictures: int
    closed_form: Fitted | None
    gradients: Tuned | None
    validation: Retrieval | None


def read_card(folder: Path) -> Card | None:
    """None for a model that was imported, and for the copy in an index."""
    try:
        return Card.model_validate_json((folder / CARD).read_bytes())
    except FileNotFoundError, ValidationError:
        return None
