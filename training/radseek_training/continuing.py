"""Which recipes can continue which models."""

from collections.abc import Sequence

from radseek.errors import InputError
from radseek.model import Model
from radseek_training.card import read_card
from radseek_training.recipe import Recipe
from radseek_training.recipe_files import read_recipe, switched


def usual_recipe(start: Model, switches: Sequence[str]) -> Recipe:
    """For a model that is continued with no recipe named: its own, or else that for a pretrained one."""
    if card := read_card(start.folder):
        return switched(card.recipe.model_dump(exclude_defaults=True), switches, "The model's recipe")
    return read_recipe("finetune-clip", switches)


def check_continues(recipe: Recipe, start: Model) -> None:
    """A model keeps its towers, so a recipe that names towers must name the same."""
    card = read_card(start.folder)
    if recipe.start and not start.config.frozen_tower:
        return
    if card is None:
        remedy = "the folder that radseek train wrote" if start.config.frozen_tower else "--recipe finetune-clip"
        raise InputError(f"Nothing records this model's recipe, so this one cannot continue it. Use {remedy}.")
    ours, theirs = recipe.architecture(), card.recipe.architecture()
    if differing := [name for name in ours if ours[name] != theirs[name]]:
        raise InputError(
            f"The recipe's {differing[0]} cannot be honoured: the model was made with another, which it keeps. "
            "Leave out --recipe to go on with the model's own, and change the rest with --set."
        )
    if (
        recipe.closed_form
        and card.recipe.closed_form
        and recipe.closed_form.text_ridges != card.recipe.closed_form.text_ridges
    ):
        raise InputError(
            "closed_form.text_ridges cannot be honoured: a closed form that is continued keeps its text side."
        )
