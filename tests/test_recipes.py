import pytest

from radseek.errors import InputError
from radseek_training import recipe_files
from radseek_training.recipe_files import read_recipe


@pytest.mark.parametrize(
    ("name", "switch", "cause"),
    [
        ("quick", "negatives.queue=64", r"negatives\.queue cannot be honoured: it needs gradients"),
        ("quick", "sampling.one_per_patient=true", "needs gradients"),
        ("quick", "series.temporal=true", "needs gradients"),
        ("quick", "text.english=lstm", "LSTM"),
        ("quick", "text.long_reports=essentials", "reads all of a report"),
        ("best", "loop.text_rate=1e-5", "fixes the text side"),
        ("textbook", "targets.regression=1", r"needs the text side of a \[closed_form\]"),
        ("textbook", "negatives.momentum=0.9", "no queue"),
        ("textbook", "views.alignment=1", "one picture"),
        ("textbook", "targets.study_report=0", "every target"),
        ("textbook", "loop.temperature=nan", "loop.temperature"),
        ("textbook", "loop.flip=true", "loop.flip"),
        ("textbook", "loop", "table.key=value"),
        ("finetune-clip", "projection.layers=2", "come from `start`"),
    ],
)
def test_a_switch_that_cannot_be_honoured_is_refused(name, switch, cause):
    with pytest.raises(InputError, match=cause):
        read_recipe(name, [switch])


@pytest.mark.parametrize("gpu", [False, True])
def test_a_recipe_changes_its_base_and_a_switch_changes_both(tmp_path, monkeypatch, gpu):
    monkeypatch.setattr(recipe_files, "has_gpu", lambda: gpu)
    (tmp_path / "r.toml").write_text('base = "best"\nloop = { max_steps = 7, epochs = 1 }\ngpu.loop.batch = 512')
    recipe = read_recipe(str(tmp_path / "r.toml"), ["loop.epochs=3", "loop.decay=cosine"])
    assert (recipe.loop.max_steps, recipe.loop.epochs, recipe.loop.decay) == (7, 3, "cosine")
    assert (recipe.loop.batch == 512) == gpu
    assert recipe.text == read_recipe("quick").text


def test_another_tower_inherits_no_arguments():
    assert read_recipe("best", ["image.tower=resnet18", "image.arguments={}"]).image.arguments == {}
