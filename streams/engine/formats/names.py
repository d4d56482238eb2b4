"""Which format a file's name stands for."""

from pathlib import PurePosixPath
from typing import Literal

Format = Literal["csv", "jsonl", "json", "parquet", "xlsx"]

BY_EXTENSION: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".psv": "csv",
    ".txt": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}


def is_gzip(name: str) -> bool:
    return name.lower().endswith(".gz")


def extension(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


def format_of(name: str) -> Format | None:
    return BY_EXTENSION.get(extension(name))


def unknown_format(name: str) -> str:
    return f'The name "{name}" does not tell the format. Set `format` to csv, jsonl, json, parquet or xlsx.'
