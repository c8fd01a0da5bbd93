"""The dual encoder. Importing it loads neither torch nor OpenVINO: the device decides which one runs."""

from radseek.model.model import Model

__all__ = ["Model"]
