import numpy as np
import pytest

from tracker.hyperdam.spectral_gate import SpectralGate, halves, ring

BANDS = np.linspace(0, 1, 16)
TARGET, IMPOSTOR, GROUND = 300 + 200 * np.sin(5 * BANDS), 300 + 200 * np.cos(9 * BANDS), 200 + 150 * BANDS


def scene(material=TARGET, ground=GROUND, exposure=1.0, side=12, noise=4.0):
    mask = np.zeros((48, 64), bool)
    mask[10 : 10 + side, 20 : 20 + side] = True
    cube = np.where(mask[..., None], material, ground) * exposure
    return (cube + np.random.default_rng(0).normal(0, noise, cube.shape)).astype(np.uint16), mask


def test_vetoes_a_spectral_impostor():
    judgement = SpectralGate(*scene()).judge(*scene(IMPOSTOR))
    assert judgement["verdict"] == "veto" and judgement["mask_similarity"] < judgement["identity_threshold"] == 0.92


@pytest.mark.parametrize("exposure", [0.3, 1.0, 1.9])
def test_passes_the_target_under_changed_exposure(exposure):
    assert SpectralGate(*scene()).judge(*scene(exposure=exposure))["verdict"] == "accept"


def test_vetoes_a_mask_that_does_not_stand_out_from_its_ring():
    judgement = SpectralGate(*scene()).judge(*scene(ground=TARGET))
    assert judgement["verdict"] == "veto" and judgement["mask_similarity"] > 0.99


@pytest.mark.parametrize(
    ("first", "reason"),
    [
        (scene(side=3), "too small"),
        (scene(side=0), "too small"),
        (scene(np.full(16, 300.0), noise=0), "flat"),
        (scene(ground=TARGET), "does not stand out"),
    ],
)
def test_abstains_on_an_unreliable_first_frame(first, reason):
    assert reason in SpectralGate(*first).abstention


def test_a_two_tone_target_lowers_the_identity_threshold():
    cube, mask = scene(ground=600 - TARGET)
    cube[halves(mask)[0]] = 0.6 * TARGET + 0.4 * IMPOSTOR
    gate = SpectralGate(cube, mask)
    assert gate.abstention is None and gate.identity_threshold < 0.92


def test_the_ring_is_round():
    dot = np.zeros((9, 9), bool)
    dot[4, 4] = True
    assert ring(dot, 2).sum() == 12
