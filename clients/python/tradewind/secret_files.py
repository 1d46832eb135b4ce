"""Airflow's JSON, YAML and env files of variables and connections.

Every problem is a `ValueError` that names the file and never quotes a value.
"""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from tradewind.connections import from_fields, parse_connection, to_fields, to_uri
from tradewind.limits import MAX_ID_LENGTH, MAX_MESSAGE_BYTES, MAX_VARIABLE_BYTES, MIB
from tradewind.v1.resources_pb2 import Connection, Variable

FilePath = str | PathLike[str]

log = logging.getLogger(__name__)

_FORMATS = {"json": "json", "yaml": "yaml", "yml": "yaml", "env": "env"}
_SHELL_SYNTAX = re.compile(r"""^["']|\s#""")
_YAML_TAG = "tag:yaml.org,2002:"


def file_format_of(path: FilePath) -> str:
    """One of "json", "yaml" and "env", by the file's extension."""
    try:
        return _FORMATS[Path(path).name.rpartition(".")[2].lower()]
    except KeyError:
        raise ValueError(f"{path}: the name must end in .json, .yaml, .yml or .env.") from None


def read_mapping(path: FilePath) -> dict[str, Any]:
    """The file's entries, with the types that its format gives them."""
    return _read(path, text_depth=0)


def read_variables(path: FilePath) -> list[Variable]:
    """A value that is not text is stored as JSON. `{"value", "description"}` gives both."""
    entries = _read(path, text_depth=1)
    if file_format_of(path) == "env":
        for key in (key for key, value in entries.items() if _SHELL_SYNTAX.search(value)):
            log.warning("%s: the quotes or `#` in %r are part of its value.", path, key)
    with blaming(path):
        return [_to_variable(key, entry) for key, entry in entries.items()]


def parse_variables(file_name: str, content: bytes) -> list[Variable]:
    """For a server, so without YAML, whose aliases can take any amount of work to read."""
    if (file_format := file_format_of(file_name)) == "yaml":
        raise ValueError(f"{file_name}: import YAML with `tradewind variables import`.")
    variables, size = [], 0
    with blaming(file_name):
        text = TextIOWrapper(BytesIO(content), encoding="utf-8-sig").read()
        for key, entry in _parse(text, file_format, text_depth=1).items():
            # No warning would reach the sender.
            if file_format == "env" and _SHELL_SYNTAX.search(entry):
                raise ValueError(
                    f"the quotes or `#` in {key!r} would be part of its value. Use JSON."
                )
            variables.append(_to_variable(key, entry))
            size += variables[-1].ByteSize()
            if size > MAX_VARIABLE_BYTES:
                raise ValueError(f"its values are over {MAX_VARIABLE_BYTES // MIB} MiB. Split it.")
    return variables


def read_connections(path: FilePath) -> list[Connection]:
    """Each entry is a URI, JSON text or an object of fields."""
    entries = _read(path, text_depth=2)
    with blaming(path):
        return [_to_connection(conn_id, entry) for conn_id, entry in entries.items()]


def format_variables(variables: Iterable[Variable], file_format: str) -> str:
    """Reading the result gives the same values. An env file has no room for descriptions."""
    if file_format == "env":
        return _format_env({variable.key: variable.value for variable in variables})
    return _format({variable.key: _to_entry(variable) for variable in variables}, file_format)


def format_connections(
    connections: Iterable[Connection], file_format: str, serialization: str = "uri"
) -> str:
    """`serialization`, "uri" or "json", is the form of an env file's values."""
    if file_format != "env":
        return _format({each.conn_id: to_fields(each) for each in connections}, file_format)
    return _format_env(
        {
            each.conn_id: to_uri(each) if serialization == "uri" else json.dumps(to_fields(each))
            for each in connections
        }
    )


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Turn what can go wrong in reading a file into a ValueError that names it."""
    try:
        yield
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}.") from None
    except UnicodeError:
        raise ValueError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise ValueError(f"{path}: its values are nested too deeply.") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}: line {error.lineno} is not valid JSON: {error.msg}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"{path}: line {line} is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        message = f"{path}: it holds a control character, which YAML does not allow."
        raise ValueError(message) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read(path: FilePath, text_depth: int) -> dict[str, Any]:
    file_format = file_format_of(path)
    with blaming(path):
        if Path(path).stat().st_size > MAX_MESSAGE_BYTES:
            raise ValueError(f"the file is over {MAX_MESSAGE_BYTES // MIB} MiB. Split it.")
        return _parse(Path(path).read_text(encoding="utf-8-sig"), file_format, text_depth)


def _parse(text: str, file_format: str, text_depth: int) -> dict[str, Any]:
    if file_format == "env":
        return _parse_env(text)
    entries = json.loads(text) if file_format == "json" else _parse_yaml(text, text_depth)
    if not isinstance(entries, dict):
        raise ValueError("expected one object that maps names to values.")
    return entries


def _parse_env(text: str) -> dict[str, str]:
    """As in Airflow, a value is the rest of its line: quotes and `#` are part of it."""
    entries: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        name, equals, value = line.partition("=")
        key = name.lstrip().removeprefix("export ").strip()
        if not (key and equals):
            raise ValueError(f"line {number} is not NAME=value.")
        if key in entries:
            raise ValueError(f"line {number} sets {key!r} a second time. Keep one.")
        entries[key] = value.strip()
    return entries


class _Loader(yaml.SafeLoader):
    """Leaves dates as written, since they end up in JSON."""


_Loader.add_constructor(f"{_YAML_TAG}timestamp", lambda loader, node: node.value)


def _parse_yaml(text: str, text_depth: int) -> Any:
    loader = _Loader(text)
    root = loader.get_single_node()
    if root is None:
        return None
    _keep_as_written(root, text_depth)
    return loader.construct_document(root)


def _keep_as_written(node: yaml.Node, depth: int) -> None:
    """Stop names, and numbers down to `depth`, from being rewritten: 0123 would become 83."""
    if not isinstance(node, yaml.MappingNode):
        return
    for key, value in node.value:
        if isinstance(key, yaml.ScalarNode) and key.tag != f"{_YAML_TAG}merge":
            key.tag = f"{_YAML_TAG}str"
        if depth and value.tag in (f"{_YAML_TAG}int", f"{_YAML_TAG}float"):
            value.tag = f"{_YAML_TAG}str"
        if depth > 1:
            _keep_as_written(value, depth - 1)


def _check_name(name: str) -> None:
    if not 0 < len(name) <= MAX_ID_LENGTH:
        raise ValueError(f"a name must have 1 to {MAX_ID_LENGTH} characters, not {len(name)}.")


def _to_text(name: str, value: Any, indent: int | None = None) -> str:
    """Stops at the limit, because YAML aliases can describe far more than they occupy."""
    pieces, size = [], 0
    encoded = (
        [value] if isinstance(value, str) else json.JSONEncoder(indent=indent).iterencode(value)
    )
    try:
        for piece in encoded:
            size += len(piece.encode())
            if size > MAX_VARIABLE_BYTES:
                raise ValueError(f"the value of {name!r} is over {MAX_VARIABLE_BYTES // MIB} MiB.")
            pieces.append(piece)
    except TypeError:
        raise ValueError(f"the value of {name!r} is neither text nor JSON.") from None
    return "".join(pieces)


def _is_described(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.keys() - {"description"} == {"value"}


def _to_variable(key: str, entry: Any) -> Variable:
    _check_name(key)
    described = entry if _is_described(entry) else {"value": entry}
    return Variable(
        key=key,
        value=_to_text(key, described["value"], indent=2),
        description=_to_text(key, described.get("description") or ""),
    )


def _to_entry(variable: Variable) -> Any:
    value: Any = variable.value
    try:
        decoded = json.loads(value)
    except (ValueError, RecursionError):
        pass
    else:
        if not isinstance(decoded, str) and json.dumps(decoded, indent=2) == value:
            value = decoded
    # Airflow takes any object with a "value" for a described variable.
    if variable.description or (isinstance(value, dict) and "value" in value):
        return {"value": value, "description": variable.description or None}
    return value


def _to_connection(conn_id: str, entry: Any) -> Connection:
    _check_name(conn_id)
    if isinstance(entry, list) and len(entry) == 1:
        [entry] = entry
    if isinstance(entry, str):
        return _parse_text(conn_id, entry)
    if not isinstance(entry, dict):
        raise ValueError(f"connection {conn_id!r} must be one URI or one object of fields.")
    fields = {name: value for name, value in entry.items() if value is not None}
    if fields.pop("conn_id", conn_id) != conn_id:
        raise ValueError(f"connection {conn_id!r} holds a different conn_id. Remove it.")
    if "extra_dejson" in fields:
        if "extra" in fields:
            raise ValueError(f"connection {conn_id!r} has both extra and extra_dejson. Keep one.")
        fields["extra"] = fields.pop("extra_dejson")
    if fields.get("extra"):
        fields["extra"] = _to_text(conn_id, fields["extra"])
    if "uri" not in fields:
        return from_fields(conn_id, fields)
    connection = _parse_text(conn_id, _to_text(conn_id, fields.pop("uri")))
    if fields.keys() - {"description"}:
        raise ValueError(f"connection {conn_id!r} has both a uri and fields. Keep one form.")
    connection.MergeFrom(from_fields(conn_id, fields))
    return connection


def _parse_text(conn_id: str, text: str) -> Connection:
    text = text.strip()
    if "{" not in text:
        text = re.split(r"\s#", text)[0].rstrip()
    # No URI or JSON object begins with a quote, so these are a shell's.
    if text[:1] in ("'", '"') and text.endswith(text[0]):
        text = text[1:-1]
    if "//" not in text and not text.startswith("{"):
        raise ValueError(f"connection {conn_id!r} must be a URI (type://...) or a JSON object.")
    return parse_connection(conn_id, text)


def _format(entries: dict[str, Any], file_format: str) -> str:
    # Only the names are sorted: the order of keys inside a value is part of its text.
    entries = dict(sorted(entries.items()))
    if file_format == "yaml":
        return yaml.safe_dump(entries, sort_keys=False)
    return json.dumps(entries, indent=2) + "\n"


def _format_env(entries: dict[str, str]) -> str:
    lines = []
    for key, value in sorted(entries.items()):
        line = f"{key}={value}"
        if "\n" in line or "\r" in line or "=" in key or _parse_env(line) != {key: value}:
            raise ValueError(f"{key!r} does not fit on one NAME=value line. Use JSON or YAML.")
        lines.append(f"{line}\n")
    return "".join(lines)
