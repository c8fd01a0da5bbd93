"""Infinity only embeds; Radseek also searches, and returns ten studies."""

import base64
import json
from io import BytesIO

from PIL import Image

from benchmarks.bench import RADSEEK, Bench, radseek
from benchmarks.servers import Request, race, serving, upload, words
from radseek.images.render import render
from radseek.reports import Report

WEIGHTS = "google/siglip-base-patch16-224"
_OPTIONS = "--engine torch --device cpu --no-bettertransformer --host 127.0.0.1"


def run(bench: Bench) -> None:
    if not bench.infinity:
        return print("  Not run: there is no --infinity.")
    index, asked = bench.folder / "siglip", bench.studies[10:70]
    radseek("index", bench.table("ten", bench.studies[:10]), "--model", f"hf:{WEIGHTS}", "--out", index)
    pictures = [_jpeg(study.images[0].read()) for study in asked]
    # Infinity cuts a longer text off, where Radseek would read all of it.
    texts = [" ".join(Report(str(study.text)).body.split()[:25]) for study in asked]
    urls = [f"data:image/jpeg;base64,{base64.b64encode(each).decode()}" for each in pictures]
    with (
        serving(*RADSEEK, "serve", index) as ours,
        serving(bench.infinity, "v2", "--model-id", WEIGHTS, *_OPTIONS.split(), ready="/health") as peer,
    ):
        race("image", (ours, list(map(upload, pictures))), (peer, [_embed(each, "image") for each in urls]))
        race("text", (ours, list(map(words, texts))), (peer, [_embed(each, "text") for each in texts]))
    return None


def _jpeg(data: bytes) -> bytes:
    """In RGB, since a grey one hangs Infinity."""
    Image.fromarray(render(data, 224)[0].pixels).convert("RGB").save(file := BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def _embed(item: str, modality: str) -> Request:
    return Request("/embeddings", json.dumps({"model": WEIGHTS, "input": [item], "modality": modality}).encode())
