"""The CUDA path. A CPU runs it with graphs imitated; the tests that need CUDA run the real thing."""

import os
from contextlib import nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import hotc_modal as hm
from tracker.hyperdam.settings import TRACKERS
from tracker.hyperdam.tracking import SamTracker
from tracker.sam import graphs, transformers_model, tuned_model
from tracker.sam.engine import Engine
from tracker.sam.loading import OPEN_MODEL, load_engine, load_network
from tracker.sam.model import MemoryBatch, SamModel
from tracker.sam.operations import Encode
from tracker.sam.random_models import save_full_sam3

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
LONG = bool(os.environ.get("HOTC_MODAL_LONG_TESTS"))


class ImitatedRecorder:
    """Like graphs in one pool, a replay reads only the recorded inputs and spoils every other output."""

    def __init__(self, device):
        self.outputs = []

    def __call__(self, operation, inputs):
        outputs = [output.clone() for output in operation(*inputs)]
        self.outputs += outputs

        def replay():
            for output in self.outputs:
                output.fill_(torch.nan)
            for output, value in zip(outputs, operation(*inputs), strict=True):
                output.copy_(value)

        return graphs.Recording(inputs, replay, outputs)


@pytest.fixture
def imitated(monkeypatch, tmp_path):
    monkeypatch.setattr(graphs, "CudaRecorder", ImitatedRecorder)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return hm.open_dataset(hm.simulate(tmp_path_factory.mktemp("sim"), videos=3, frames=7, size=(96, 64)))


def tracks(engine, videos):
    found = dict(SamTracker("sam", engine, TRACKERS["sam"]).track_many(videos))
    return [found[video] for video in videos]


def assert_same(first, second, agreement=0.995, atol=1e-3):
    for one, other in zip(first, second, strict=True):
        assert np.mean([hm.masks.iou(*pair) for pair in zip(one.masks, other.masks, strict=True)]) > agreement
        np.testing.assert_allclose(one.scores, other.scores, atol=atol)


@pytest.mark.parametrize("fast", [False, True])
def test_padding_graphs_and_overlap_change_nothing(imitated, tiny_sam, videos, monkeypatch, fast):
    expected = tracks(load_engine(tiny_sam, device="cpu", fast=fast), videos)
    monkeypatch.setattr(SamModel, "fixed_shapes", True)
    monkeypatch.setattr(tuned_model, "compiled", lambda function: function)
    engine = Engine(tuned_model.TunedModel(load_network(str(tiny_sam)), "", CPU, torch.float32, fast), 3)
    engine.overlaps = True
    assert_same(tracks(engine, videos), expected, *((0.97, 0.02) if fast else ()))
    assert engine.model.graphs.records and len(engine.model.graphs._ready) == 8  # Four operations, two batch sizes.


def test_every_compiled_layer_is_one_graph_that_keeps_the_results(imitated, tiny_sam3, videos, monkeypatch):
    """The long run generates the kernels too, which takes a CPU minutes."""
    expected = tracks(load_engine(tiny_sam3, device="cpu"), videos[:1])
    monkeypatch.setattr(SamModel, "fixed_shapes", True)
    monkeypatch.setattr(tuned_model, "compiled", partial(tuned_model.compiled, backend="inductor" if LONG else "eager"))
    engine = Engine(tuned_model.TunedModel(load_network(str(tiny_sam3)), "", CPU, torch.float32))
    assert_same(tracks(engine, videos[:1]), expected)
    assert engine.model.graphs.compiles


class OnlyOnDevice(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        assert all(leaf.is_meta for leaf in tree_leaves((arguments, options)) if torch.is_tensor(leaf)), function
        return function(*arguments, **options or {})


@pytest.mark.parametrize(("folder", "fast"), [("tiny_sam", True), ("tiny_sam3", False)])
def test_no_recorded_operation_involves_the_host(folder, fast, request, monkeypatch):
    """A graph can neither copy from the host nor wait for a value. The `meta` device has no values to wait for."""
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: nullcontext())
    monkeypatch.setattr(transformers_model, "has_int8", lambda device: True)
    network = load_network(str(request.getfixturevalue(folder)))
    model = transformers_model.TransformersModel(network, "", torch.device("meta"), torch.float32, fast)
    empty, cells = partial(torch.empty, device="meta"), model.grid**2
    with OnlyOnDevice():
        features = model.encode(empty(2, 3, model.resolution, model.resolution))
        tokens = model.remember(features.coarse, empty(2, 1, *[16 * model.grid] * 2), empty(2, dtype=torch.bool))
        pointers = empty(2, 3, 256), empty(2, 3), empty(2, 4, dtype=torch.bool)
        nearness = empty(2, 1, cells) if fast else None
        memory = MemoryBatch(tokens[:, None], empty(2, 1, dtype=torch.long), *pointers, nearness)
        features = features._replace(coarse=model.attend(features.coarse, memory))
        decoded = model.decode(features, empty(2, 1, 2), empty(2, 1, dtype=torch.long), None)
    assert decoded.logits.shape == (2, 4, 4 * model.grid, 4 * model.grid)


@pytest.mark.parametrize("fast", [False, True])
def test_padded_sam3_in_bfloat16_gives_nearly_the_same_masks(tiny_sam3, videos, monkeypatch, fast):
    def candidates(**options):
        engine = load_engine(tiny_sam3, device="cpu", fast=fast, **options)
        return dict(engine.follow(videos[0].false_color, range(2), {0: videos[0].mask(0)}))[1].masks

    expected = candidates()
    monkeypatch.setattr(SamModel, "fixed_shapes", True)
    assert (candidates(dtype="bfloat16") == expected).mean() > 0.97 and 0.02 < expected.mean() < 0.98


def test_the_next_frame_is_encoded_before_a_prediction_is_collected(tiny_sam, videos):
    encoded = []

    class Counting(Engine):
        def serve(self, batch):
            encoded.extend(request for request in batch if isinstance(request, Encode))
            return super().serve(batch)

    def picture(index):
        if index == 4:
            raise hm.DataError("frame 4 is damaged")
        return videos[0].false_color(index)

    engine = Counting(load_engine(tiny_sam, device="cpu").model)
    engine.overlaps = True
    followed = engine.follow(picture, range(6), {0: videos[0].mask(0)})
    assert [(next(followed)[0], len(encoded)) for _ in range(3)] == [(1, 3), (2, 4), (3, 4)]
    with pytest.raises(hm.DataError, match="frame 4"):
        next(followed)


def no_compiler(graph, inputs):
    raise RuntimeError("no C compiler")


@pytest.mark.parametrize(
    ("backend", "cause"),
    [(no_compiler, "no C compiler"), (lambda graph, inputs: lambda tensor: [-tensor], "the results changed")],
)
def test_a_failed_or_wrong_compilation_falls_back_and_says_so_once(imitated, caplog, backend, cause):
    runner, double = graphs.Graphs(CPU), torch.compile(lambda tensor: [2 * tensor], backend=backend)
    assert runner.run(double, torch.arange(1.0, 8))[0].tolist() == [2, 4, 6, 8, 10, 12, 14]
    (warning,) = [message for message in caplog.messages if "without" in message]
    assert "torch.compile" in warning and cause in warning and runner.records


def test_a_failed_recording_falls_back_and_says_so(imitated, caplog, monkeypatch):
    monkeypatch.setattr(ImitatedRecorder, "__call__", lambda *arguments: 1 / 0)
    assert graphs.Graphs(CPU).run(lambda tensor: [2 * tensor], torch.ones(3))[0].tolist() == [2, 2, 2]
    assert sum("without CUDA graphs" in message for message in caplog.messages) == 1


def test_running_out_of_memory_drops_the_graphs_and_shrinks_the_batch(imitated, tiny_sam, videos, monkeypatch):
    def record(self, operation, inputs, record=ImitatedRecorder.__call__):
        if len(inputs[0]) > 1:
            raise torch.OutOfMemoryError
        return record(self, operation, inputs)

    monkeypatch.setattr(ImitatedRecorder, "__call__", record)
    monkeypatch.setattr(tuned_model, "compiled", lambda function: function)
    engine = Engine(tuned_model.TunedModel(load_network(str(tiny_sam)), "", CPU, torch.float32), 4)
    assert_same(tracks(engine, videos), tracks(load_engine(tiny_sam, device="cpu"), videos))
    assert engine.batch_size == 1 and engine.model.graphs.records


def test_kernels_are_kept_outside_the_temporary_folder_unless_the_user_chose(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for before, after in (("/tmp/torchinductor_me", tmp_path / "hotc-modal" / "kernels"), ("/mine", "/mine")):
        monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", before)
        graphs.keep_compiled_kernels()
        assert os.environ["TORCHINDUCTOR_CACHE_DIR"] == str(after)


def on_cuda(model, monkeypatch, eager=False, **options):
    monkeypatch.setenv("HOTC_MODAL_EAGER", str(int(eager)))
    return load_engine(model, device="cuda", **options)


def assert_tuned(engine):
    assert engine.model.graphs.compiles and engine.model.graphs.records


@needs_cuda
@pytest.mark.parametrize("model", ["tiny_sam", "tiny_sam3"])
@pytest.mark.parametrize("fast", [False, True])
def test_cuda_agrees_with_the_cpu(model, fast, videos, request, monkeypatch):
    folder = request.getfixturevalue(model)
    engine = on_cuda(folder, monkeypatch, dtype="float32", fast=fast, batch_size=3)
    assert_same(tracks(engine, videos), tracks(load_engine(folder, device="cpu", fast=fast), videos), 0.95, 0.05)
    assert_tuned(engine)


@needs_cuda
def test_tuned_masks_agree_with_eager_ones_under_real_weights(real_data, monkeypatch):
    clips = [hm.open_dataset(real_data / "clips")[name] for name in ("davis_libby", "davis_breakdance")]
    engine = on_cuda(OPEN_MODEL, monkeypatch)
    assert_same(tracks(engine, clips), tracks(on_cuda(OPEN_MODEL, monkeypatch, eager=True), clips), 0.99, np.inf)
    assert_tuned(engine)


@needs_cuda
def test_sam3_needs_under_two_and_a_half_gibibytes_however_long_the_video(videos, tmp_path, monkeypatch):
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    others = torch.cuda.memory_allocated()
    engine = on_cuda(save_full_sam3(tmp_path), monkeypatch, batch_size=1)
    tracker, picture, held = SamTracker("dam4sam", engine, TRACKERS["dam4sam"]), videos[0].false_color(0), []
    tracker.init(picture, videos[0].init_box)
    for _ in range(10_000 if LONG else 300):
        tracker.update(picture)
        held.append(torch.cuda.memory_allocated())
    assert torch.cuda.max_memory_allocated() - others < 2.5 * 2**30
    assert max(held[-100:]) <= max(held[50:150]) + 8 * 2**20
    assert_tuned(engine)
