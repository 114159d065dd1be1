"""The training loop: seeded, resumable, on whichever device accelerate finds."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader
from tqdm import tqdm

from fieldapp.errors import InputError
from trainer.checkpoint import (
    Description,
    load_checkpoint,
    load_tensors,
    save_checkpoint,
    save_tensors,
)
from trainer.datasets.crops import Crops
from trainer.datasets.sources import load_source
from trainer.loss import total_loss
from trainer.network import UNet
from trainer.optimizers import learning_rate, make_optimizer
from trainer.recipe import Recipe, Training


def train(recipe: Recipe, data: Path, run: Path, start_from: Path | None = None) -> Path:
    """Train, or carry on the run in that folder, and return the checkpoint's path.

    The checkpoint holds the running average of the weights.
    """
    config = recipe.training
    state_path, model_path = run / "state.safetensors", run / "model.safetensors"
    crops = Crops(recipe, [load_source(s, data, "train", recipe.network) for s in recipe.sources])
    accelerator = Accelerator(mixed_precision=_precision(config))
    torch.manual_seed(config.seed)
    fresh = not state_path.exists() and start_from is None
    network = UNet(recipe.network, pretrained=fresh and recipe.network.pretrained)
    if start_from is not None and not state_path.exists():
        earlier, description = load_checkpoint(start_from)
        _require_same_network(description, recipe, start_from)
        network.load_state_dict(earlier.state_dict())
    network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = AveragedModel(network, avg_fn=_running_mean(config.average), use_buffers=True)
    optimizer = make_optimizer(network, config, bf16=accelerator.mixed_precision == "bf16")
    parts = nn.ModuleDict({"network": network, "average": average})

    done, cpu_seconds = 0, 0.0
    if state_path.exists():
        tensors, description = load_tensors(state_path)
        _require_same_network(description, recipe, run)
        _restore(tensors, parts, optimizer)
        done, cpu_seconds = description.step, description.cpu_seconds
    run.mkdir(parents=True, exist_ok=True)

    model, optimizer = accelerator.prepare(network, optimizer)
    if config.compile:
        model = torch.compile(model)
    # A crop is a pure function of its number, so a resumed run sees what an unbroken one would.
    per_step = config.batch_size * accelerator.num_processes
    numbers = range(done * per_step, config.steps * per_step)
    mine = numbers[accelerator.process_index :: accelerator.num_processes]
    loader = DataLoader(crops, config.batch_size, sampler=mine, num_workers=config.workers)
    bar = tqdm(
        loader, initial=done, total=config.steps, disable=not accelerator.is_main_process,
        unit="step", mininterval=2,
    )  # fmt: skip
    started, recent = time.process_time() - cpu_seconds, 0.0
    for step, batch in enumerate(bar, done):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(step, config)
        batch = {name: tensor.to(accelerator.device) for name, tensor in batch.items()}
        fine, coarse = model(batch["pixels"])
        loss = total_loss(fine, coarse, batch, recipe.loss)
        if not loss.isfinite():
            raise InputError(
                f"The loss is not a number at step {step}. Lower learning_rate and run again; "
                "the last saved state is intact."
            )
        accelerator.backward(loss)
        accelerator.clip_grad_norm_(network.parameters(), 2.0)
        optimizer.step()
        optimizer.zero_grad()
        average.update_parameters(network)
        recent += (loss.item() - recent) / min(step - done + 1, 100)
        bar.set_postfix(loss=f"{recent:.3f}", refresh=False)
        due = (step + 1) % config.save_every == 0 or step + 1 == config.steps
        if due and accelerator.is_main_process:
            description = Description(recipe, step + 1, time.process_time() - started)
            save_checkpoint(model_path, average.module, description)  # type: ignore[arg-type]
            save_tensors(state_path, _snapshot(parts, optimizer), description)
    return model_path


def _precision(config: Training) -> str:
    if config.precision != "auto":
        return config.precision
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported() else "fp16"
    # Where the processor lacks bf16 instructions, emulating them is slower than float32.
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"


def _running_mean(decay: float) -> Callable[[Tensor, Tensor, Tensor | int], Tensor]:
    """An exponential mean whose memory is short at first, so the initial weights fade fast."""

    def update(mean: Tensor, weight: Tensor, count: Tensor | int) -> Tensor:
        share = max(1 - decay, 9 / (10 + int(count)))
        return mean.lerp(weight, share) if weight.is_floating_point() else weight

    return update


def _require_same_network(description: Description, recipe: Recipe, where: Path) -> None:
    if description.recipe.network != recipe.network:
        raise InputError(
            f"{where} holds a different network from the recipe's. "
            "Use the recipe that made it, or start a new run with another -o."
        )


def _snapshot(parts: nn.Module, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    return parts.state_dict() | {
        f"optimizer.{index}.{name}": value
        for index, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
    }


def _restore(
    tensors: dict[str, Tensor], parts: nn.Module, optimizer: torch.optim.Optimizer
) -> None:
    saved = optimizer.state_dict()
    for key in [key for key in tensors if key.startswith("optimizer.")]:
        _, index, name = key.split(".")
        saved["state"].setdefault(int(index), {})[name] = tensors.pop(key)
    optimizer.load_state_dict(saved)
    parts.load_state_dict(tensors)
