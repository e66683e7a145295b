"""The schema of a study file: its runs, and the tables that show them."""

from pathlib import Path
from typing import Literal

import yaml
from pydantic import BaseModel, ConfigDict, JsonValue

STUDIES_DIRECTORY = Path(__file__).with_name("studies")


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Run(_StrictModel):
    """A preset with overrides, on a variant of the data.

    Attributes:
        seeds: The number of seeds, which count from 0.
        variants: Keys of `variants.VARIANTS` with their arguments, applied in order.
        base_model: The run whose model of the same seed is fine-tuned.
        teacher: The run whose model of the same seed is distilled.
    """

    preset: str
    overrides: dict[str, JsonValue] = {}
    seeds: int = 1
    variants: dict[str, JsonValue] = {}
    base_model: str | None = None
    teacher: str | None = None


class TableRow(_StrictModel):
    """`baseline` names the run that this row's difference is taken from."""

    label: str
    run: str
    baseline: str | None = None
    published: str = ""
    x: float | None = None


class Table(_StrictModel):
    """A table and its plot.

    Attributes:
        metrics: The columns. A name that ends in * has one column for each dataset.
        split: The split of every figure in the table. Use "dev" for a table that selects a setting.
        published: The header of the column of published figures.
        difference: The metric that is compared with each row's baseline.
        x_label: The header of the rows' `x`. Rows with the same label then form a curve.
    """

    metrics: list[str]
    rows: list[TableRow]
    split: Literal["dev", "test"] = "test"
    published: str | None = None
    difference: str | None = None
    x_label: str | None = None


class Study(_StrictModel):
    runs: dict[str, Run]
    tables: dict[str, Table]


def list_studies() -> list[str]:
    return sorted(path.stem for path in STUDIES_DIRECTORY.glob("*.yaml"))


def read_study(name: str) -> Study:
    return Study.model_validate(yaml.safe_load((STUDIES_DIRECTORY / f"{name}.yaml").read_bytes()))
