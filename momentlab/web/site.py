"""What the page's requests share."""

import threading
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Request

from momentlab.errors import MomentlabError
from momentlab.library.stored import read_timeline
from momentlab.models.timeline import Timeline
from momentlab.web.slow_answer import SlowAnswer
from momentlab.workspace import Workspace


class Site:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.models = threading.Lock()  # They keep caches, and each uses every core.
        self.encoder = threading.Lock()  # Likewise for making videos playable.
        self.console = threading.Semaphore(2)
        self.status = SlowAnswer(workspace.status)

    def timeline(self, video: str) -> Timeline:
        media = self.workspace.media()
        if not (path := media.part("embeddings", media.names.require(video))):
            raise MomentlabError(f"{video} has not been embedded yet.")
        return read_timeline(path)

    def warm_up(self) -> None:
        """Load the models while the user is still typing."""

        def search() -> None:
            with self.models, suppress(MomentlabError):
                self.workspace.search("a person", top=1)

        threading.Thread(target=search, daemon=True).start()


def _site_of(request: Request) -> Site:
    return request.app.state.site


TheSite = Annotated[Site, Depends(_site_of)]
