"""The converted captioner beside transformers, on the middle frames of the first videos in a folder."""

import time

from common import frames_of, path_arguments, show

from momentlab.metrics.sense import shared_sense
from momentlab.models.backbones.caption_networks import WholeCaptioner
from momentlab.models.backbones.captioner import BATCH, load_captioner
from momentlab.models.backbones.pretrained import Pretrained, hub_revision
from momentlab.params import Captions


def main() -> None:
    [videos] = path_arguments(__doc__, "videos")
    pictures = [frames_of(clip, 2)[1].resize((480, 360)) for clip in sorted(videos.iterdir())[: BATCH // 2]]
    name = str(Captions().model)
    model = Pretrained(name, hub_revision(name))
    captioners = {"transformers, 32 bits": WholeCaptioner(model, "cpu"), "ours": load_captioner(model)}
    rows = []
    written = []
    for system, captioner in captioners.items():
        started = time.monotonic()
        written.append([caption.strip() for caption in captioner.caption(pictures)])
        seconds = (time.monotonic() - started) / len(pictures)
        alike = sum(shared_sense(*pair) > 0.5 for pair in zip(written[0], written[-1], strict=True))
        rows.append([system, seconds, f"{alike} of {len(pictures)}"])
    show(list(captioners), list(zip(*written, strict=True)))
    show(["system", "seconds a caption", "share most words with the first"], rows)


if __name__ == "__main__":
    main()
