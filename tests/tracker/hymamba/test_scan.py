import os
import subprocess
import sys

import pytest
import torch

from tracker.hymamba import scan
from tracker.hymamba.benchmark import scan_inputs
from tracker.hymamba.scan import plain_scan, selective_scan


def results(function, inputs):
    """Give both outputs and the gradients of all six inputs."""
    outputs = function(*inputs)
    weights = [torch.linspace(-1, 2, out.numel()).cos().view(out.shape).to(out) for out in outputs]
    return [*outputs, *torch.autograd.grad(outputs, inputs, weights)]


def check_against_float64(function, shape, device="cpu"):
    inputs = scan_inputs(*shape, device=device)
    exact = results(plain_scan, [tensor.detach().cpu().double().requires_grad_() for tensor in inputs])
    for found, wanted in zip(results(function, inputs), exact, strict=True):
        assert (found.cpu() - wanted).abs().max() <= 1e-4 * wanted.abs().max()


@pytest.mark.parametrize("shape", [(1, 196, 1024, 16), (1, 1024, 196, 16), (3, 1, 5, 1), (2, 7, 3, 2)])
def test_outputs_state_and_gradients_match_the_float64_loop(shape):
    check_against_float64(selective_scan, shape)


def test_gradients_match_finite_differences_across_chunks(monkeypatch):
    monkeypatch.setattr(scan, "_CHUNK_NUMBERS", 1)
    inputs = [tensor.detach().double().requires_grad_() for tensor in scan_inputs(2, 9, 2, 2)]
    assert torch.autograd.gradcheck(selective_scan, inputs, fast_mode=True)


def test_two_halves_joined_by_the_state_equal_one_scan():
    value, step, decay, write, read, state = scan_inputs(2, 10, 6, 4)
    whole, last = selective_scan(value, step, decay, write, read, state)
    for half in (slice(0, 4), slice(4, 10)):
        output, state = selective_scan(value[:, half], step[:, half], decay, write[:, half], read[:, half], state)
        torch.testing.assert_close(output, whole[:, half])
    torch.testing.assert_close(state, last)


def test_the_gpu_kernels_match_the_float64_loop_in_tritons_interpreter():
    pytest.importorskip("triton")
    # Triton reads the switch when it is imported, so this takes a new process.
    script = (
        "from tests.tracker.hymamba.test_scan import *; from tracker.hymamba.scan_kernels import KernelScan;"
        "check_against_float64(KernelScan.apply, (2, 19, 9, 3))"
    )
    paths = os.pathsep.join(sys.path)
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": paths}, check=True
    )


@pytest.mark.parametrize("shape", [(2, 196, 1024, 16), (2, 1024, 196, 16), (3, 19, 9, 3)])
def test_the_gpu_kernels_match_the_float64_loop_on_cuda(cuda, shape):
    check_against_float64(selective_scan, shape, cuda)
