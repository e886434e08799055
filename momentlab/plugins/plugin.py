"""Calling the user's code, and reporting its mistakes as its own."""

import importlib
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import dropwhile
from pathlib import Path
from typing import Any

from momentlab.errors import MomentlabError
from momentlab.plugins.source import code_hash, modules_of, search_path
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout

_OUR_FILES = (str(Path(__file__).parent), "<frozen ", importlib.__file__, pkgutil.__file__)
_imported: dict[str, tuple[Path, str]] = {}  # Where each module came from, and the hash of its code.


class PluginError(MomentlabError):
    """The user's code failed, or gave what cannot be used."""


class Plugin:
    def __init__(self, reference: str, layout: Layout) -> None:
        self.reference = reference
        self.code_hash = code_hash(reference, layout, Hashes(layout))
        self._layout = layout
        self._forget_outdated()
        self.target: Any = self.call("as it was imported", pkgutil.resolve_name, reference)

    def call(self, when: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """`when` finishes the sentence "It failed…". A generator is run to its end here."""
        try:
            with self._environment():
                result = function(*arguments)
                return list(result) if isinstance(result, Iterator) else result
        except (Exception, SystemExit) as error:
            raise PluginError(f"{self.reference} failed {when}:\n{_their_traceback(error)}") from None

    def checked[Item](self, result: Any, when: str, expected: str, read: Callable[[Any], Item]) -> list[Item]:
        """Each item of a result, through `read`, which raises ValueError or TypeError for a wrong one."""
        if isinstance(result, str | dict) or not isinstance(result, Iterable):
            raise PluginError(
                f"{self.reference} gave {result!r:.80} {when}. It must give a list of {expected}."
            )
        items = []
        for item in result:
            try:
                items.append(read(item))
            except (ValueError, TypeError) as error:
                raise PluginError(
                    f"{self.reference} gave {item!r:.80} {when}: {error}. It must give a list of {expected}."
                ) from None
        return items

    def _forget_outdated(self) -> None:
        """A notebook or a Ray worker outlives an edit, and may meet another workspace's `mine.py`."""
        for top, path in modules_of(self.reference, self._layout).items():
            now = (path, self.code_hash)
            if _imported.setdefault(top, now) != now:
                _imported[top] = now
                for name in [name for name in sys.modules if name.partition(".")[0] == top]:
                    del sys.modules[name]
        importlib.invalidate_caches()

    @contextmanager
    def _environment(self) -> Iterator[None]:
        folders = [str(folder) for folder in search_path(self._layout)]
        wrote_bytecode = not sys.dont_write_bytecode
        sys.path[:0] = folders
        sys.dont_write_bytecode = True  # Bytecode misses a quick edit, and Git would stage it.
        try:
            with redirect_stdout(sys.stderr):  # Standard output is for results.
                yield
        finally:
            sys.dont_write_bytecode = not wrote_bytecode
            for folder in folders:
                sys.path.remove(folder)


def _their_traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = list(dropwhile(lambda frame: frame.filename.startswith(_OUR_FILES), report.stack))
    return "".join(report.format()).rstrip()
