"""Loading a bundle's Python files: read from its snapshot, but seen in its own folder."""

import linecache
import marshal
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import (
    BYTECODE_SUFFIXES,
    EXTENSION_SUFFIXES,
    SOURCE_SUFFIXES,
    ExtensionFileLoader,
    FileFinder,
    ModuleSpec,
    SourceFileLoader,
    SourcelessFileLoader,
)
from importlib.util import decode_source, source_hash
from types import CodeType, ModuleType
from typing import Any

from tradewind.limits import KIB
from tradewind.sdk import scope, templates
from tradewind.sdk.configuration import conf
from tradewind.sdk.dag import DAG

_CACHE_FOLDER = os.environ.get("TRADEWIND_BYTECODE_CACHE")
_READ_BYTES = 64 * KIB
_PREFIX = sys.prefix + "/"
_ZIP = ".zip/"
_NOT_IN_NAMES = str.maketrans("/.- ", "____")


class Bundle:
    def __init__(self, code_root: str, visible_root: str, stale: bool = False) -> None:
        """`stale`: the folder has moved on to a version in which the DAG does not load."""
        self.code_root = code_root.rstrip("/")
        self.visible_root = visible_root.rstrip("/")
        self._stale = stale
        # False keeps plugins and policies out of the process.
        self.takes_extensions = True
        self._code: dict[str, CodeType] = {}
        # That of the DAG file that was loaded last.
        self.module_name = ""
        # Told the visible path of each file that an import looks for or reads.
        self.on_lookup: Callable[[str], None] | None = None
        # Called when a DAG file has run, to its end or into an error.
        self.on_loaded: Callable[[], None] | None = None

    def install(self) -> None:
        """Make the bundle's modules and template files this process's own."""
        conf.set("core", "dags_folder", self.visible_root)
        sys.path_hooks.insert(0, self._finder_of)
        for entry in sys.path:
            if entry.startswith(self.visible_root):  # through PYTHONPATH
                sys.path_importer_cache.pop(entry, None)
        sys.path.append(self.visible_root)
        templates.copies_of_folder = self._copies_of

    def snapshot_path(self, visible: str) -> str | None:
        """Where the snapshot has this path, or None if it is outside the bundle."""
        path = os.path.abspath(visible)
        root = self.visible_root + "/"
        # A virtual environment may be kept in the bundle's folder.
        installed = _PREFIX.startswith(root) and path.startswith(_PREFIX)
        inside = (path + "/").startswith(root) and not installed
        return self.code_root + path[len(self.visible_root) :] if inside else None

    def _copies_of(self, folder: str) -> Sequence[str]:
        snapshot = self.snapshot_path(folder) or folder
        return (snapshot, folder) if self._stale else (folder, snapshot)

    def _finder_of(self, entry: str) -> "_SnapshotFinder":
        snapshot = self.snapshot_path(entry)
        if snapshot is None or not (os.path.isdir(snapshot) or os.path.isdir(entry)):
            raise ImportError(f"{entry} is not a folder of the bundle")
        return _SnapshotFinder(self, os.path.abspath(entry), snapshot)

    def load(self, file: str) -> list[DAG]:
        """Run a DAG file, given relative to the root, and give the DAGs that it defines."""
        visible = f"{self.visible_root}/{file}"
        archive, is_zipped, member = file.partition(_ZIP)
        if is_zipped and os.path.isfile(archive := f"{self.code_root}/{archive}.zip"):
            name = member.removesuffix(".py")
            code = _code_in_zip(archive, member, visible)
        else:
            name = "dag_file_" + file.removesuffix(".py").translate(_NOT_IN_NAMES)
            if file not in self._code:
                self._code[file] = _compiled(f"{self.code_root}/{file}", visible)
            code = self._code[file]
        self.module_name = name
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = scope.current_file = visible
        scope.registered_dags = []
        try:
            exec(code, vars(module))
        finally:
            scope.current_file = ""
            scope.open_dags.clear()
            if self.on_loaded:
                self.on_loaded()
        named = [value for value in vars(module).values() if issubclass(type(value), DAG)]
        return list(dict.fromkeys(named + scope.registered_dags))


def with_subdags(dags: list[DAG]) -> Iterator[DAG]:
    """These, and then those that their SubDagOperators run."""
    yield from dags
    found = list(dags)
    for dag in found:
        for task in dag.tasks:
            if isinstance(subdag := getattr(task, "subdag", None), DAG) and subdag not in found:
                found.append(subdag)
                yield subdag


def _code_in_zip(archive: str, member: str, visible: str) -> CodeType:
    from zipimport import zipimporter

    sys.path.insert(0, archive)
    source = zipimporter(archive).get_data(member)
    _remember_source(visible, source)
    return compile(source, visible, "exec", dont_inherit=True)


def _read(path: str) -> bytes:
    # `open` would bring in the whole of `io`, which is many pages to touch.
    fd = os.open(path, os.O_RDONLY)
    try:
        pieces = []
        while piece := os.read(fd, _READ_BYTES):
            pieces.append(piece)
        return b"".join(pieces)
    finally:
        os.close(fd)


def _compiled(path: str, visible: str) -> CodeType:
    """The code of the file at `path`, which says that it is from `visible`."""
    source = _read(path)
    if path != visible:
        _remember_source(visible, source)
    if not _CACHE_FOLDER:
        return compile(source, visible, "exec", dont_inherit=True)
    # By content, not by date: an edit within the second of the last one must be seen.
    stamp = source_hash(source)
    cached = f"{_CACHE_FOLDER}/{source_hash(os.fsencode(visible)).hex()}"
    try:
        data = _read(cached)
    except FileNotFoundError:
        data = b""
    if data.startswith(stamp):
        code: CodeType = marshal.loads(data[len(stamp) :])
        return code
    code = compile(source, visible, "exec", dont_inherit=True)
    with suppress(OSError):  # A full disk costs only time.
        with open(draft := f"{cached}.{os.getpid()}", "wb") as file:
            file.write(stamp + marshal.dumps(code))
        os.replace(draft, cached)
    return code


def _remember_source(visible: str, source: bytes) -> None:
    """Have tracebacks and `inspect` show the code that runs, not what the folder holds by now."""
    linecache.cache[visible] = (len(source), None, _Lines(source), visible)  # type: ignore[assignment]


class _Lines(Sequence[str]):
    """A file's lines, split only if they are looked at."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._split: list[str] | None = None

    def _lines(self) -> list[str]:
        if self._split is None:
            self._split = [f"{line}\n" for line in decode_source(self._source).split("\n")]
        return self._split

    def __getitem__(self, index: Any) -> Any:
        return self._lines()[index]

    def __len__(self) -> int:
        return len(self._lines())


class _SnapshotLoader(SourceFileLoader):
    def __init__(self, name: str, visible: str, actual: str) -> None:
        super().__init__(name, visible)
        self._actual = actual

    def get_code(self, fullname: str) -> CodeType:
        return _compiled(self._actual, self.path)


class _SnapshotFinder:
    """Finds modules in one folder of the snapshot and, failing that, of the bundle itself."""

    def __init__(self, bundle: Bundle, visible: str, snapshot: str) -> None:
        loaders = (
            (ExtensionFileLoader, EXTENSION_SUFFIXES),
            (SourceFileLoader, SOURCE_SUFFIXES),
            (SourcelessFileLoader, BYTECODE_SUFFIXES),
        )
        self._bundle = bundle
        self.path = visible
        folders = dict.fromkeys((snapshot, visible))
        self._finders = [FileFinder(folder, *loaders) for folder in folders]

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        if self._bundle.on_lookup:
            # It may not exist yet, and the DAG file is to be read again when it does.
            stem = f"{self.path}/{fullname.rpartition('.')[2]}"
            self._bundle.on_lookup(f"{stem}.py")
            self._bundle.on_lookup(f"{stem}/__init__.py")
        for finder in self._finders:
            if spec := finder.find_spec(fullname):
                return self._as_visible(spec, len(finder.path))
        return None

    def _as_visible(self, spec: ModuleSpec, folder_length: int) -> ModuleSpec:
        if folders := spec.submodule_search_locations:
            spec.submodule_search_locations = [self.path + folders[0][folder_length:]]
        if spec.origin and isinstance(spec.loader, SourceFileLoader):
            visible = self.path + spec.origin[folder_length:]
            spec.loader = _SnapshotLoader(spec.name, visible, spec.origin)
            spec.origin = visible
        return spec

    def invalidate_caches(self) -> None:
        for finder in self._finders:
            finder.invalidate_caches()

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """For `pkgutil`, with which DAG files discover their own modules."""
        import pkgutil

        yield from pkgutil.iter_importer_modules(self._finders[0], prefix)  # type: ignore[attr-defined]
