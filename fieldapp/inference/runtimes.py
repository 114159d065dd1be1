"""OpenVINO and ONNX Runtime behind one interface."""

import io
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldapp.errors import InputError
from fieldapp.inference.pack import SELF_TEST, Manifest, NetworkFile, Pack

# Scaled (rows, columns, 3) pixels to fine and coarse (outputs, rows, columns) probabilities in
# 255ths. Sides are multiples of 32. Safe to call from several threads.
Predict = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Blocks in flight. More would only cost memory: the runtimes spread each one over spare cores.
WORKERS = min(CORES, 4)
_SELF_TEST_TOLERANCE = 3.0  # mean error in 255ths; saturated INT8 sums are far beyond it


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    predict: Predict
    label: str  # which network runs on what
    notes: tuple[str, ...] = ()


def load_model(pack: Pack, runtime: str) -> Model:
    """The pack's fastest network that gives its stored answer on this processor."""
    stored = np.load(io.BytesIO(pack.read(SELF_TEST)))
    notes: tuple[str, ...] = ()
    for network in pack.manifest.networks:
        predict = open_network(pack, network, runtime)
        answers = zip(predict(stored["pixels"]), (stored["fine"], stored["coarse"]), strict=True)
        if all(np.abs(a.astype(int) - b).mean() <= _SELF_TEST_TOLERANCE for a, b in answers):
            label = f"{pack.manifest.name}, {network.precision.upper()} on {runtime}"
            return Model(pack.manifest, predict, label, notes)
        notes += (
            f"{network.precision.upper()} gives wrong answers on this processor, "
            "so a slower network was used.",
        )
    raise InputError(
        f"The model pack {pack.path} fails its self-test on {runtime}. Try the other --runtime."
    )


def open_network(pack: Pack, network: NetworkFile, runtime: str) -> Predict:
    if network.file.endswith(".xml"):
        if runtime != "openvino":
            raise InputError(
                f"{pack.path} runs only on OpenVINO. Build it with `--target onnx` for {runtime}."
            )
        return _openvino(pack.read(network.file), pack.read(network.file[:-3] + "bin"))
    content = pack.read(network.file)
    return _openvino(content, b"") if runtime == "openvino" else _onnxruntime(content)


def _openvino(graph: bytes, weights: bytes) -> Predict:
    import openvino

    core = openvino.Core()
    # Left to itself OpenVINO may pick bf16, and pins its threads against other programs.
    settings = {
        "NUM_STREAMS": WORKERS,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    compiled = core.compile_model(core.read_model(graph, weights), "CPU", settings)
    mine = threading.local()

    def predict(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not hasattr(mine, "request"):
            mine.request = compiled.create_infer_request()
        answer = mine.request.infer([pixels[None]])
        return answer[0][0], answer[1][0]

    return predict


def _onnxruntime(graph: bytes) -> Predict:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES - WORKERS + 1  # each calling thread works too
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def predict(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fine, coarse = session.run(None, {"pixels": pixels[None]})
        return fine[0], coarse[0]

    return predict
