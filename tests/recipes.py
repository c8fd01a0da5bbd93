"""Tiny recipes with gradients. TUNED goes beside the closed form of the `recipe` fixture."""

TUNED = """
[image]
tower = "test_vit"
pretrained = false
arguments = { img_size = 64, patch_size = 16 }
depth = 2
attention_heads = 2
standardise = true

[loop]
epochs = 2
batch = 16
image_rate = 1e-3
head_rate = 3e-3
temperature = 0.2
precision = "float32"
"""
END_TO_END = "side = 64\ntext = { english = 'lstm', multilingual = 'lstm' }\n" + TUNED + "text_rate = 3e-3\n"
EVERYTHING = [
    *("loop.accumulation=2", "loop.pictures=4", "loop.augmentation=0.3", "loop.learn_temperature=true"),
    *("loop.warm_up=0.2", "loop.decay=cosine", "loop.layer_decay=0.9"),
    *("sampling.one_per_patient=true", "sampling.normal_ratio=2", "negatives.hardness=1", "negatives.queue=50"),
    *("targets.study_impression=0.5", "targets.image_report=0.5", "targets.region_sentence=0.5"),
    *("views.projection=true", "views.alignment=0.1", "pair_weights.learned=true", "autoencoder.weight=0.1"),
    *("series.attended=3", "series.temporal=true"),
]
