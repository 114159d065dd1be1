import shutil

import numpy as np
import pytest

from fieldapp.errors import InputError
from fieldapp.inference import runtimes
from fieldapp.inference.pack import BUNDLED_PACK, SELF_TEST, amend_pack, load_pack
from fieldapp.inference.runtimes import load_model


@pytest.fixture
def pack(tmp_path):
    return shutil.copytree(BUNDLED_PACK, tmp_path / "pack")


def test_the_bundled_pack_is_small_and_credits_its_data():
    manifest = load_pack().manifest
    assert sum(file.stat().st_size for file in BUNDLED_PACK.iterdir()) < 15e6
    assert manifest.networks[0].precision == "int8"
    assert manifest.training_data
    assert all(credit.terms != "not stated" for credit in manifest.training_data)


def test_a_zip_is_as_good_as_a_folder(pack, tmp_path):
    shutil.make_archive(tmp_path / "pack", "zip", tmp_path, "pack")
    zipped = load_pack(tmp_path / "pack.zip")
    assert zipped.manifest == load_pack().manifest
    assert zipped.read("int8.onnx") == (pack / "int8.onnx").read_bytes()


def test_a_damaged_network_is_refused(pack):
    (pack / "int8.onnx").write_bytes(b"half a copy")
    with pytest.raises(InputError, match="is damaged"):
        load_model(load_pack(pack), "openvino")


def test_a_newer_format_is_refused(pack):
    amend_pack(pack, format_version=99)
    with pytest.raises(InputError, match="newer Passable"):
        load_pack(pack)


def test_the_self_test_is_bright_enough_to_overflow_a_faulty_processor():
    assert np.load(BUNDLED_PACK / SELF_TEST)["pixels"].mean() > 150


def test_float_takes_over_where_int8_answers_wrongly(monkeypatch):
    honest = runtimes.open_network

    def faulty(pack, network, runtime):
        predict = honest(pack, network, runtime)
        if network.precision == "int8":
            return lambda pixels: [answer // 2 + 20 for answer in predict(pixels)]
        return predict

    monkeypatch.setattr(runtimes, "open_network", faulty)
    model = load_model(load_pack(), "onnxruntime")
    assert "FP16" in model.label
    assert "INT8 gives wrong answers" in model.notes[0]
