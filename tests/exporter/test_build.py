import numpy as np
import pytest

from exporter import build as building
from exporter.cli import main
from fieldapp.demo.painting import paint
from fieldapp.demo.town import make_town
from fieldapp.errors import InputError
from fieldapp.inference.pack import load_pack
from fieldapp.inference.runtimes import load_model


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    pixels = paint(make_town(), flooded=True, resolution_m=0.8)
    path = tmp_path_factory.mktemp("tiles") / "tiles.npy"
    np.save(path, [pixels[row:, row + 100 :][:256, :256] for row in range(0, 400, 100)])
    return str(path)


def test_int8_for_openvino_answers_as_the_checkpoint_does(tiles, tmp_path):
    assert main(["build", "--target", "openvino", "--tiles", tiles, "-o", str(tmp_path)]) == 0
    pack = load_pack(tmp_path)
    assert [network.file for network in pack.manifest.networks] == ["int8.xml", "fp16.xml"]
    assert pack.manifest.scores["agreement"]["int8 on openvino"] > 0.9
    fine, coarse = load_model(pack, "openvino").predict(np.zeros((64, 96, 3), np.uint8))
    assert (fine.shape[1:], coarse.shape[1:]) == ((64, 96), (16, 24))
    with pytest.raises(InputError, match="--target onnx"):
        load_model(pack, "onnxruntime")


def test_onnx_runs_on_both_runtimes(tmp_path):
    assert main(["build", "--target", "onnx", "--precision", "fp16", "-o", str(tmp_path)]) == 0
    agreement = load_pack(tmp_path).manifest.scores["agreement"]
    assert min(agreement["fp16 on openvino"], agreement["fp16 on onnxruntime"]) > 0.99


def test_a_network_that_disagrees_is_not_written(tmp_path, monkeypatch, capsys):
    honest = building.open_network

    def halved(*arguments):
        predict = honest(*arguments)
        return lambda pixels: [answer // 2 for answer in predict(pixels)]

    monkeypatch.setattr(building, "open_network", halved)
    assert main(["build", "--target", "onnx", "--precision", "fp32", "-o", f"{tmp_path}/p"]) == 2
    assert "no pack was written" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    assert main(["build", "--target", "onnx", "-o", str(tmp_path)]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
