"""Whether speech is found, and whether it pushes out what is seen.

It gives a copy of the workspace's videos subtitles that have nothing to do with them: the lines of
talk.tsv, the very sentences that are asked for, in random videos, and a corpus of captions. The sentences
are as for search.py.
"""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from common import path_arguments, show
from search import read_pairs
from speech import talk, voices

from momentlab import Workspace
from momentlab.formats.corpus_files import read_corpus
from momentlab.library.catalogue import Catalogue
from momentlab.search.hearing import Hearing
from momentlab.search.listener import Listener
from momentlab.search.moments import WEAK, Match
from momentlab.search.wishes import Wishes

LINE_SECONDS = 4
WISHES = Wishes(top=1, min_probability=0)


def give_subtitles(workspace: Workspace, folder: Path, lines: Iterator[str]) -> None:
    for video, about in workspace.media().videos.items():
        starts = range(0, int(about["duration_seconds"]) - 1, LINE_SECONDS)
        cues = [(start, start + LINE_SECONDS - 0.5, next(lines)) for start in starts]
        voices.write_subtitles((folder / video).with_suffix(".en.srt"), cues)
    workspace.run("passages", videos=folder, params={"speech.model": None})


def with_speech(workspace: Workspace, seen: Mapping[str, list[Match]]) -> dict[str, Match]:
    """As a default search would rank them. The pictures' answers do not change, so they are reused."""
    results = workspace.results()
    hearing = Hearing(Listener(results, workspace.layout), Catalogue(results), None, WISHES, [])
    return {sentence: hearing.added_to(own, sentence, lambda _: True)[0] for sentence, own in seen.items()}


def finding(workspace: Workspace) -> Iterator[list]:
    for kind in ("topic", "reworded", "translated"):
        tally = np.zeros(4)
        for row in talk():
            spoken = workspace.search(row[kind], found_in="speech", closest=True)
            right = [row["said"] in (match.quote or "") for match in spoken]
            likely = [
                is_right for is_right, one in zip(right, spoken, strict=True) if one.probability >= WEAK
            ]
            by_default = any(row["said"] in (match.quote or "") for match in workspace.search(row[kind]))
            tally += [right[0], any(likely), not all(likely), by_default]
        yield [kind, *tally.astype(int)]


def main(original: Path, sentences: Path, corpus: Path) -> None:
    pairs = read_pairs(sentences)
    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(shutil.copytree(original, Path(scratch, "workspace")))
        folder = shutil.copytree(workspace.layout.setting_path("videos"), Path(scratch, "videos"))
        names = workspace.media().names
        pairs = [(names.find(video), sentence) for video, sentence in pairs if names.find(video)]
        right = {(video, sentence) for video, sentence in pairs}
        seen = defaultdict(list)
        for match in workspace.search_many(
            [one for _, one in pairs], closest=True, top=3, found_in="pictures"
        ):
            seen[match.query].append(match)

        def top_one(first: Mapping[str, Match]) -> float:
            return 100 * np.mean([(first[sentence].video, sentence) in right for _, sentence in pairs])

        said = [row["said"] for row in talk()]
        captions = generator.permutation(read_corpus(corpus)).tolist()
        kinds: dict[str, Sequence[str]] = {
            "talk about other things": said,
            "the very sentences": generator.permutation(list(seen)).tolist(),
            "captions of other pictures": [*said, *captions],
        }
        rows = [["none", top_one({sentence: own[0] for sentence, own in seen.items()})]]
        for kind, lines in kinds.items():
            give_subtitles(workspace, folder, cycle(lines))
            rows.append([kind, top_one(with_speech(workspace, seen))])
        show(["subtitles", "top 1 %"], rows)
        columns = ["first", "found as likely", "with a likely wrong one", "in a default search"]
        show([f"{len(said)} lines among the captions", *columns], list(finding(workspace)))


if __name__ == "__main__":
    main(*path_arguments(__doc__, "workspace", "sentences", "corpus"))
