"""The dual encoder. Importing it loads neither torch nor OpenVINO: the device decides which one runs."""

from pathlib import Path

from radseek.model.model import Model

__all__ = ["Model", "open_model"]


def open_model(name: str | Path) -> Model:
    """A folder that training wrote, `hf:NAME-OR-FOLDER`, or `open_clip:NAME`."""
    library, _, source = str(name).partition(":")
    if library not in ("hf", "open_clip"):
        return Model(Path(name))
    from radseek.model.foreign import import_model

    return Model(import_model(library, source))
