"""Pretrained dual encoders give the vectors that their own libraries give. These are tiny, with random weights."""

import json
import shutil

import numpy as np
import open_clip
import pytest
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import save_file

from helpers import radseek, sample_rows, write_table
from radseek import Searcher
from radseek.corpus import Corpus, Skipped
from radseek.errors import InputError, RadseekError
from radseek.images.render import render_squares
from radseek.images.source import DiskFile
from radseek.model import Model, open_model
from radseek.reports import Report
from radseek.vectors import normalise
from radseek_training.recipe_files import read_recipe
from radseek_training.train import train

TEXTS = ["Large heart.", "No effusion is seen, and the lungs are clear."]
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


def save_transformers(kind, recipe, folder):
    tokenizer = hf.AutoTokenizer.from_pretrained(recipe.parent / "bert", model_max_length=48)
    text = {**SIZES, "vocab_size": len(tokenizer), "max_position_embeddings": 48}
    text |= {"pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    settings = {"text_config": text, "vision_config": {**SIZES, "image_size": 32, "patch_size": 8}}
    torch.manual_seed(0)
    if kind == "clip":
        model, images = hf.CLIPModel(hf.CLIPConfig(**settings, projection_dim=16)), hf.CLIPImageProcessor
        processor = hf.CLIPProcessor(images(size={"shortest_edge": 40}, crop_size=32), tokenizer)
    else:
        model, images = hf.SiglipModel(hf.SiglipConfig(**settings)), hf.SiglipImageProcessor
        processor = hf.SiglipProcessor(images(size={"height": 32, "width": 32}, resample=2), tokenizer)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model.eval(), processor


@pytest.fixture
def oblong(tmp_path):
    coarse = np.random.default_rng(0).integers(256, size=(6, 12, 3), dtype=np.uint8)
    Image.fromarray(coarse).resize((120, 60), Image.Resampling.BILINEAR).save(tmp_path / "oblong.png")
    return tmp_path / "oblong.png"


def assert_same_vectors(name, file, pixels, image, texts):
    model = open_model(name)
    squares, colours = render_squares(DiskFile(file), model.framing), model.config.image_tower.colours
    assert np.abs((squares[0] / 255 - colours.mean) / colours.std - pixels[0].permute(1, 2, 0).numpy()).mean() < 0.02
    ours = np.vstack([model.pool(model.encode_pictures(squares)), model.encode_reports(list(map(Report, TEXTS)))])
    assert (ours * normalise(torch.cat([image, texts]).detach().numpy())).sum(1).min() > 0.998


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_a_transformers_model_keeps_its_preprocessing_and_tokenizer(kind, recipe, oblong, tmp_path):
    model, processor = save_transformers(kind, recipe, tmp_path / kind)
    inputs = processor(text=TEXTS, images=Image.open(oblong), padding="max_length", return_tensors="pt")
    mask = inputs.attention_mask if kind == "clip" else None
    theirs = model(input_ids=inputs.input_ids, attention_mask=mask, pixel_values=inputs.pixel_values)
    assert_same_vectors(f"hf:{tmp_path / kind}", oblong, inputs.pixel_values, theirs.image_embeds, theirs.text_embeds)


@pytest.mark.parametrize("text_tower", ["its own", "a BERT, as in BiomedCLIP"])
def test_an_open_clip_model_keeps_its_preprocessing_and_tokenizer(text_tower, recipe, oblong, tmp_path):
    text, folder = {"context_length": 48, "width": 32, "heads": 2, "layers": 1}, tmp_path / "clip"
    bert = shutil.copytree(recipe.parent / "bert", tmp_path / "bert")
    shutil.copytree(bert, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    if "BERT" in text_tower:
        text = {"context_length": 48, "hf_model_name": str(bert), "hf_tokenizer_name": str(bert)}
        text |= {"hf_proj_type": "mlp", "hf_pooler_type": "cls_last_hidden_state_pooler"}
    vision = {"image_size": 32, "layers": 1, "width": 64, "patch_size": 8}
    settings = {"model_cfg": {"embed_dim": 16, "vision_cfg": vision, "text_cfg": text}}
    (folder / "open_clip_config.json").write_text(json.dumps(settings))
    model, _, prepare = open_clip.create_model_and_transforms(f"local-dir:{folder}")
    save_file(model.eval().state_dict(), folder / "open_clip_model.safetensors")
    pixels, ids = prepare(Image.open(oblong))[None], open_clip.get_tokenizer(f"local-dir:{folder}")(TEXTS)
    imported = open_model(f"open_clip:{folder}").folder
    shutil.rmtree(folder)
    shutil.rmtree(bert)
    assert_same_vectors(imported, oblong, pixels, model.encode_image(pixels), model.encode_text(ids))


def test_its_index_stands_without_the_source_and_the_cache(recipe, sample, tmp_path):
    save_transformers("siglip", recipe, tmp_path / "siglip")
    table, name = write_table(tmp_path / "t.csv", sample_rows(sample)[:40]), f"hf:{tmp_path / 'siglip'}"
    built = radseek("index", table, "--model", name, "--out", tmp_path / "index", RADSEEK_CACHE=str(tmp_path / "cache"))
    assert built.returncode == 0, built.stderr
    shutil.rmtree(tmp_path / "siglip")
    shutil.rmtree(tmp_path / "cache")
    with Searcher(tmp_path / "index") as searcher:
        report = searcher.study("0007").report
        assert searcher.by_text(report, among="text").results[0].score == pytest.approx(1, abs=1e-2)


def test_finetune_clip_continues_it_and_then_sees_the_whole_picture(recipe, sample, tmp_path):
    save_transformers("clip", recipe, tmp_path / "clip")
    rows = [row | {"split": "train"} for row in sample_rows(sample)[:30]]
    rows += [row | {"study_id": f"{row['study_id']}b", "report": "Another reader's text."} for row in rows[:10]]
    corpus, switches = Corpus(path=write_table(tmp_path / "t.csv", rows)), [f"start='hf:{tmp_path / 'clip'}'"]
    switches += ["loop.batch=10", "loop.epochs=15", "loop.image_rate=1e-3", "loop.text_rate=1e-3", "negatives.queue=8"]
    card = train(corpus, tmp_path / "model", read_recipe("finetune-clip", switches), Skipped())
    assert card.studies == 40
    assert card.gradients.history.epochs[-1].loss < card.gradients.history.epochs[1].loss
    assert Model(tmp_path / "model").framing.crop is None
    with pytest.raises(InputError, match="region target cannot be honoured"):
        train(corpus, tmp_path / "m", read_recipe("finetune-clip", [*switches, "targets.region_report=1"]), Skipped())


def test_what_is_no_dual_encoder_is_explained(recipe, tmp_path):
    for name, cause in {
        f"hf:{recipe.parent / 'bert'}": "BertModel, not a dual encoder",
        f"hf:{tmp_path}": "cannot be loaded",
        "hf:": "Name a model",
        "open_clip:ViT-B-32": "ViT-B-32:WEIGHTS.*openai",
    }.items():
        with pytest.raises(RadseekError, match=cause):
            open_model(name)
