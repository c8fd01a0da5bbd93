"""From the files of a query to the pictures that the model is shown."""

import base64
from io import BytesIO

from PIL import Image

from radseek.images.decoders import Decoders
from radseek.images.framing import Framing, Viewing
from radseek.images.picture import Pixels
from radseek.images.query import QueryFiles, check_pictures, naming
from radseek.images.render import needs_worker, render_query
from radseek.options import ImageOptions
from radseek.results import QueryPicture
from radseek.stages import stage

_MAX_SHOWN = 64


def query_pictures(
    files: QueryFiles, framing: Framing, options: ImageOptions, decoders: Decoders | None
) -> tuple[list[Pixels], list[QueryPicture]]:
    """Each distinct one, with where it comes from."""
    # Among several files, the frame has chosen a file.
    viewing = options.viewing if files.count == 1 else Viewing(window=options.viewing.window)
    squares, told = dict[bytes, Pixels](), list[QueryPicture]()
    for file, place in files.read():
        with stage("decode"), naming(file):
            apart = decoders if needs_worker(file.data) else None
            rendered = (
                apart.run(render_query, file, framing, viewing) if apart else render_query(file, framing, viewing)
            )
        for pixels, frame, frames in rendered:
            if squares.setdefault(pixels.tobytes(), pixels) is pixels:
                url = _data_url(pixels) if options.show_query and len(told) < _MAX_SHOWN else None
                told.append(QueryPicture(image=place, images=files.count, frame=frame, frames=frames, data_url=url))
        check_pictures(len(squares))
    return list(squares.values()), told


def _data_url(pixels: Pixels) -> str:
    Image.fromarray(pixels).save(file := BytesIO(), "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
