from pathlib import Path

import pytest
import torch
from coded_imagery import MODEL
from tiny_data import write_data

from fieldapp.errors import InputError
from fieldapp.inference.outputs import COARSE, FINE
from trainer import training
from trainer.checkpoint import BUNDLED_CHECKPOINT, load_checkpoint, load_tensors
from trainer.cli import main
from trainer.datasets.chips import UNKNOWN
from trainer.evaluation import evaluate
from trainer.loss import mask_losses
from trainer.network import Probabilities, UNet
from trainer.recipe import RECIPES, Loss, load_recipe


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    command = ["train", str(write_data(tmp_path)), "--data", str(tmp_path), "-o"]
    assert main([*command, str(tmp_path / "whole")]) == 0
    schedule = training.learning_rate

    def killed_at_three(step, config):
        if step == 3:
            raise KeyboardInterrupt
        return schedule(step, config)

    with monkeypatch.context() as patch:
        patch.setattr(training, "learning_rate", killed_at_three)
        assert main([*command, str(tmp_path / "broken")]) == 130
    assert load_checkpoint(tmp_path / "broken")[1].step == 2
    assert main([*command, str(tmp_path / "broken")]) == 0
    whole, resumed = (
        load_tensors(tmp_path / n / "state.safetensors")[0] for n in ("whole", "broken")
    )
    torch.testing.assert_close(resumed, whole)


def test_what_a_sample_does_not_label_teaches_nothing():
    logits = torch.zeros(1, 2, 8, 8, requires_grad=True)
    targets = torch.ones(1, 2, 8, 8)
    targets[:, 1] = targets[:, 0, :4] = UNKNOWN
    mask_losses(logits, targets, Loss()).sum().backward()
    assert torch.equal(logits.grad != 0, targets != UNKNOWN)


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_every_bundled_recipe_builds_a_network_with_all_outputs(path):
    network = Probabilities(UNet(load_recipe(Path(path.stem)).network)).eval()
    fine, coarse = network(torch.zeros(1, 64, 96, 3, dtype=torch.uint8))
    assert (fine.shape, coarse.shape) == ((1, len(FINE), 64, 96), (1, len(COARSE), 16, 24))


def test_the_bundled_checkpoint_came_from_the_bundled_recipe():
    assert load_checkpoint(BUNDLED_CHECKPOINT)[1].recipe == load_recipe(Path("general"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [(["training.stpes=5"], "stpes"), (["training.crop_px=50"], "crop_px"), (["x"], "not a valid")],
)
def test_a_bad_recipe_names_its_fault(settings, cause):
    with pytest.raises(InputError, match=cause):
        load_recipe(Path("roads"), settings)


def test_missing_data_names_the_folder(tmp_path, capsys):
    assert main(["train", "roads", "--data", str(tmp_path), "-o", str(tmp_path / "run")]) == 2
    assert "roads-vegas" in capsys.readouterr().err


def test_a_perfect_network_scores_near_one_through_extraction(tmp_path):
    (source,) = load_recipe(write_data(tmp_path)).sources
    scores = evaluate(MODEL, source, tmp_path, "test")
    assert min(scores["apls"], scores["apls_drivable"], scores["centre_line_f1"]) > 0.95
    assert scores["blockages"] == 0
