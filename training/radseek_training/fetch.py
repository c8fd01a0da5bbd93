"""Download what a recipe starts from, into the hub's cache."""

from pathlib import Path
from tempfile import TemporaryDirectory

from radseek.model import open_model
from radseek_training import pretrained
from radseek_training.recipe import Recipe


def fetch(recipe: Recipe) -> None:
    """Each tower is loaded as training loads it, so that no file is missed. The text towers are of both languages."""
    with TemporaryDirectory() as scratch:
        if recipe.start:
            open_model(recipe.start)
        if recipe.closed_form and recipe.side:
            pretrained.frozen_tower(recipe.closed_form, recipe.side)
        if recipe.image and recipe.side:
            pretrained.image_tower(recipe.image, recipe.side, recipe.projection, Path(scratch))
        if text := recipe.text:
            for name in {text.english, text.multilingual}:
                pretrained.text_tower(text.model_copy(update={"multilingual": name}), [], Path(scratch))
