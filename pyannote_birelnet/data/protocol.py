"""Read a pyannote.database protocol into recordings."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pyannote.database import FileFinder, Protocol, registry
from pyannote.database.custom import resolve_path
from pyannote.database.registry import Registry

from pyannote_birelnet.annotations.labels import Label, normalize_speaker, to_rttm_field
from pyannote_birelnet.annotations.readers import (
    READERS,
    check_reference,
    get_label_suffix,
    group_by_uri,
)
from pyannote_birelnet.annotations.turns import Turn, from_annotation
from pyannote_birelnet.annotations.uem import read_uem
from pyannote_birelnet.annotations.uri_list import read_uri_list
from pyannote_birelnet.data.pairing import remove_extension, split_id
from pyannote_birelnet.data.provenance import OutputIndex
from pyannote_birelnet.data.recording import Recording
from pyannote_birelnet.data.splits import SPLIT_NAMES
from pyannote_birelnet.errors import BirelnetError
from pyannote_birelnet.files import read_yaml

SUBSETS = ("train", "development", "test")
FILE_READERS: dict[str, dict[str, Callable[[Path], list[Label]]]] = {
    "annotation": READERS,
    "annotated": {".uem": read_uem},
}

ProtocolFile = dict[str, Any]
AudioFinder = Callable[[ProtocolFile], Path]


@contextmanager
def _translate_errors(context: object) -> Iterator[None]:
    """pyannote.database does not validate database.yml, so a mistake can raise any exception."""
    try:
        yield
    except BirelnetError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        raise BirelnetError(f"{context}: {type(error).__name__}: {cause}") from error


def find_protocol(name: str, database: Path | None = None) -> tuple[Protocol, AudioFinder]:
    """Look `name` up in `database` and in pyannote's global registry, which stays unchanged."""
    known = registry
    if database:
        read_yaml(database)  # reports a syntax error with its line
        known = Registry()
        paths = [*filter(Path.is_file, registry.configs), database]
        for path in {path.resolve(): path for path in paths}.values():
            with _translate_errors(f"{path} is not a valid database.yml"):
                known.load_database(path)
    try:
        return known.get_protocol(name), FileFinder(known)
    except (KeyError, ValueError) as error:
        raise BirelnetError(
            f"{name} is neither a directory nor a known pyannote.database protocol"
            + (f" ({' '.join(str(error).split())})" if database else "")
        ) from error


def read_protocol(protocol: Protocol, find_audio: AudioFinder | None = None) -> list[Recording]:
    find_audio = find_audio or FileFinder()
    recordings = []
    with _translate_errors(getattr(protocol, "name", "protocol")):
        for subset in SUBSETS:
            try:
                files = _read_listed_files(protocol, subset) or list(_load_files(protocol, subset))
            except NotImplementedError:  # the protocol has no such subset
                continue
            for file in files:
                channel = file.get("channel")
                recording = Recording(
                    name=file["uri"],
                    audio=Path(file.get("audio") or find_audio(file)),
                    uem=file.get("annotated"),
                    split=SPLIT_NAMES[subset],
                    channel=channel if isinstance(channel, int) else None,
                )
                check_reference(file["annotation"])
                recording.set_labels(file["annotation"])
                recordings.append(recording)
    return recordings


def _load_files(protocol: Protocol, subset: str) -> Iterator[ProtocolFile]:
    """Convert the annotations that the protocol's own loaders return."""
    for file in getattr(protocol, subset)():
        uri = str(file["uri"])
        location = f"{getattr(protocol, 'name', 'protocol')}:{uri}"
        converted = {key: file[key] for key in ("database", "audio", "channel") if key in file}
        converted["uri"] = uri
        converted["annotation"] = [
            Label(uri, turn._replace(speaker=normalize_speaker(turn.speaker) or "_"), location)
            for turn in from_annotation(file["annotation"])
        ]
        if file.get("annotated") is not None:
            converted["annotated"] = [
                Label(uri, Turn(segment.start, segment.end, ""), location)
                for segment in file["annotated"]
            ]
        yield converted


def _has_custom_preprocessor(protocol: Protocol) -> bool:
    """Tell a user's preprocessors from the ones that crop the labels of every protocol."""
    return any(
        name != "audio" and getattr(function, "keywords", None) != {"existing_preprocessor": None}
        for name, function in protocol.preprocessors.items()
    )


def _index_labels(labels: list[Label]) -> dict[str, list[Label]]:
    """Group `labels` by id and, where it is unique, by the id's stem: "n" for "audio/n.sph"."""
    groups = group_by_uri(labels)
    stems = {uri: remove_extension(split_id(uri)[-1]) for uri in groups}
    stem_counts = Counter(stems.values())
    return {stem: groups[uri] for uri, stem in stems.items() if stem_counts[stem] == 1} | groups


def _read_listed_files(protocol: Protocol, subset: str) -> list[ProtocolFile]:
    """Read the list, label and UEM files that a database.yml names, if it names nothing else.

    pyannote.database's own loaders lose a speaker called NA and the first line after a byte order
    mark, and take a mismatched recording id for silence.
    """
    config = getattr(getattr(protocol, f"{subset}_iter", None), "keywords", {})
    entries = config.get("entries", {})
    for key in ("uri", *FILE_READERS):
        if not isinstance(entries.get(key, ""), str):
            raise BirelnetError(f"{config['database_yml']}: {key} must be a quoted path")
    keys = [key for key in FILE_READERS if key in entries]
    if (
        _has_custom_preprocessor(protocol)
        or not {"uri", "annotation"} <= entries.keys()
        or not (isinstance(entries.get("channel") or 0, int) or entries["channel"] == "downmix")
        or any(get_label_suffix(Path(entries[key])) not in FILE_READERS[key] for key in keys)
    ):
        return []
    outputs = OutputIndex()

    @cache
    def read_file(key: str, name: str) -> tuple[Path, dict[str, list[Label]]]:
        path = resolve_path(Path(name), config["database_yml"])
        if outputs.find_entry(path) is not None:
            raise BirelnetError(
                f"{path} is an unedited output of `diarize`, which is never a reference"
            )
        return path, _index_labels(FILE_READERS[key][get_label_suffix(path)](path))

    files = []
    lines = read_uri_list(resolve_path(Path(entries["uri"]), config["database_yml"]))
    for uri, line in {line.turn.speaker: line for line in lines}.items():
        file: ProtocolFile = {"uri": uri, "database": config["database"], "subset": subset}
        for key in keys:
            path, groups = read_file(key, entries[key].removeprefix("_").format(**file))
            accepted_ids = [to_rttm_field(uri)]
            if "{uri}" in entries[key]:  # the path identifies the recording
                accepted_ids += [to_rttm_field(path.stem), "<NA>"]
            file[key] = next((groups[name] for name in accepted_ids if name in groups), [])
            if not file[key] and (groups or key == "annotated"):
                raise BirelnetError(f"{line.location}: {path} has no line for {uri}")
        if "audio" in protocol.preprocessors:
            file["audio"] = protocol.preprocessors["audio"](file)
        files.append({**file, "channel": entries.get("channel")})
    return files
