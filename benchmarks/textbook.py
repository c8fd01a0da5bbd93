"""The peer that a tutorial would give: pydicom, ResNet-50 and BERT-base in eager float32, and flat FAISS.

Its weights are random, which changes no time. Run it as `python -m benchmarks.textbook --port N`.
"""

import argparse
from typing import BinaryIO

import faiss
import imagecodecs
import numpy as np
import pydicom
import timm
import torch
import uvicorn
from fastapi import FastAPI, UploadFile
from PIL import Image
from pydantic import BaseModel
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_voi_lut
from transformers import AutoTokenizer, BertConfig, BertModel


class Query(BaseModel):
    text: str


def plain_picture(file: BinaryIO, side: int) -> np.ndarray:
    dataset = pydicom.dcmread(file)
    if (syntax := dataset.file_meta.TransferSyntaxUID).is_compressed:  # with the codecs that Radseek has too
        decode = imagecodecs.jpeg2k_decode if syntax in uid.JPEG2000TransferSyntaxes else imagecodecs.jpeg8_decode
        stored = decode(get_frame(dataset.PixelData, 0, number_of_frames=1))
    else:
        stored = dataset.pixel_array
    values = apply_voi_lut(stored, dataset).astype(np.float32)
    values = (values - values.min()) / (np.ptp(values) or 1)
    values = 1 - values if dataset.PhotometricInterpretation == "MONOCHROME1" else values
    return np.array(Image.fromarray((255 * values).astype(np.uint8)).convert("RGB").resize((side, side)))


def create_app() -> FastAPI:
    app, index = FastAPI(), faiss.IndexFlatIP(256)
    index.add(np.random.default_rng(0).random((10, 256), np.float32))
    images, texts = timm.create_model("resnet50", num_classes=256).eval(), BertModel(BertConfig()).eval()
    tokenizer, projection = AutoTokenizer.from_pretrained("google-bert/bert-base-uncased"), torch.nn.Linear(768, 256)
    tokenizer("", padding="max_length", truncation=True, max_length=128)  # before threads share it

    @app.get("/readyz")
    def ready() -> None:
        pass

    @app.post("/v1/search/image-to-text")
    @torch.inference_mode()
    def by_image(file: UploadFile) -> list[int]:
        pixels = torch.from_numpy(plain_picture(file.file, 224)).permute(2, 0, 1)[None] / 255
        return index.search(images(pixels).numpy(), 10)[1][0].tolist()

    @app.post("/v1/search/text-to-image")
    @torch.inference_mode()
    def by_text(query: Query) -> list[int]:
        tokens = tokenizer(query.text, padding="max_length", truncation=True, max_length=128, return_tensors="pt")
        return index.search(projection(texts(**tokens).pooler_output).numpy(), 10)[1][0].tolist()

    return app


if __name__ == "__main__":
    (parser := argparse.ArgumentParser()).add_argument("--port", type=int)
    uvicorn.run(create_app(), host="127.0.0.1", port=parser.parse_args().port)
