"""The HyMamba network: one input stage for each sensor, and everything after it shared."""

from typing import Self, TypedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

from hotc_modal.errors import HotcError, ModelError
from hotc_modal.files import StrPath
from hotc_modal.sensors import Sensor
from tracker.hymamba.config import FALSE_COLOR, Config
from tracker.hymamba.encoder import Encoder, Patches, Pointwise
from tracker.hymamba.head import CentreHead, Maps
from tracker.hymamba.levels import normalise_cube
from tracker.hymamba.ssi import SsiLayer, State, scan_features
from tracker.training.weights import ModelFormat, assign_weights

FORMAT = ModelFormat("hotc-modal hymamba", 1)
COLOR_MEAN, COLOR_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Crops(TypedDict):
    """A batch of crops from one sensor, in the types of the files."""

    false_color: Tensor  # (B, S, S, 3), 0 to 255
    cube: Tensor  # (B, S, S, bands)
    spectrum: Tensor  # (B, bands), from `measure_levels`
    mixing: Tensor  # (B, bands, bands), likewise
    box: Tensor  # (B, 4), in fractions of the crop


class SensorInput(nn.Module):
    """ASD (Eq. 1) and the cube's patch embedding, for one number of bands."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, config: Config, bands: int) -> None:
        super().__init__()
        self.source, self.whiten = config.ssi_source, config.whiten
        self.asd = Pointwise(bands, 3) if config.asd else None
        embedded = bands if self.source == "cube" else 3
        self.embedding = Patches(embedded, config.width, config.stride) if config.ssi_layers else None
        self.register_buffer("mean", 255 * torch.tensor(COLOR_MEAN), persistent=False)
        self.register_buffer("deviation", 255 * torch.tensor(COLOR_DEVIATION), persistent=False)

    def forward(self, crops: Crops, embed: bool) -> tuple[Tensor, Tensor]:
        """Give the `(B, S, S, 6)` joint image and the `(B, L, D)` spectral tokens, of which none unless `embed`."""
        color = (crops["false_color"] - self.mean) / self.deviation
        cube = normalise_cube(crops["cube"], crops["spectrum"], crops["mixing"], self.whiten)
        joint = torch.cat([color, color if self.asd is None else self.asd(cube).float()], -1)
        if not embed or self.embedding is None:
            return joint, joint.new_empty(len(joint), 0, 0)
        if self.source == "band_triples":
            # The embedding is linear, so embedding the mean image equals averaging the images' embeddings.
            cube = functional.pad(cube, (0, -cube.shape[-1] % 3)).unflatten(-1, (-1, 3)).mean(-2)
        return joint, self.embedding(color if self.source == FALSE_COLOR else cube).flatten(1, 2)


class HyMamba(nn.Module):
    """`encoder` and `head` are the base; `inputs` and `layers` are what the paper trains."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, self.frozen_base = config, False
        self.encoder, self.head = Encoder(config), CentreHead(config)
        bands = {str(name): Sensor(name).bands for name in config.sensors} if config.reads_cubes else {FALSE_COLOR: 3}
        self.inputs = nn.ModuleDict({name: SensorInput(config, count) for name, count in bands.items()})
        self.layers = nn.ModuleList(
            SsiLayer(config, self.encoder.searched, number == config.ssi_layers)
            for number in range(1, config.ssi_layers + 1)
        )

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Load what training saved."""
        settings, weights = FORMAT.load(path)
        try:
            config = Config().changed(settings)
        except HotcError as error:
            raise ModelError(f"{path}: in its config, {error}") from None
        if missing := sorted(vars(config).keys() - settings.keys()):
            raise ModelError(f"{path}: its config lacks {', '.join(missing)}; restore it from training.json")
        with torch.random.fork_rng(devices=[]):
            model = cls(config)
        assign_weights(model, weights, path)
        return model.eval()

    def freeze_base(self) -> None:
        """Stop the base from learning. It stays in eval mode, or its batch statistics would still move."""
        self.frozen_base = True
        self.encoder.requires_grad_(False)
        self.head.requires_grad_(False)
        self.train(self.training)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.frozen_base:
            self.encoder.eval()
            self.head.eval()
        return self

    def first_state(self, batch: int) -> State:
        """Give the state that a video starts from."""
        config, like = self.config, self.encoder.text_token
        scans = config.scans if config.ssi_layers else ()
        return tuple(like.new_zeros(batch, config.state_size, scan_features(config, scan)) for scan in scans)

    def embed_templates(self, sensor: str, crops: Crops) -> Tensor:
        """Give `(B, l, D)` tokens, which stay valid until the template is cut again."""
        joint, _ = self.inputs[sensor](crops, embed=False)
        return self.encoder.template_tokens(joint, crops["box"])

    def embed_search(self, sensor: str, crops: Crops) -> tuple[Tensor, Tensor]:
        """Give the joint image and the spectral tokens. From here on, sensors can share a batch."""
        return self.inputs[sensor](crops, embed=True)

    def forward(self, image: Tensor, spectral: Tensor, templates: Tensor, state: State) -> tuple[Maps, State]:
        """Run one frame. `templates` is `(B, templates, l, D)`, and `state` is the previous frame's."""
        encoder = self.encoder
        joint = encoder.sequence(encoder.search_tokens(image), templates)
        blocks = encoder.main_blocks
        for layer in self.layers:
            share = self.config.depth // len(self.layers)
            joint, spectral, state = layer(joint, spectral, state, blocks[:share])
            blocks = blocks[share:]
        for block in blocks:
            joint = block(joint)
        return self.head(encoder.fc_norm(joint[:, encoder.searched])), state
