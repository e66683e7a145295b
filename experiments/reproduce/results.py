"""A study's result file, and which of its lines are current."""

from dataclasses import dataclass
from pathlib import Path

import mabsa_tf
from experiments.json_lines import JsonObject
from experiments.record import read_results, write_result
from experiments.reproduce.study import Study

# By run, then by seed.
type ResultsByRun = dict[str, dict[int, JsonObject]]

_SOURCE_ROLES = ("base_model", "teacher")


def _add_default_settings(recipe: JsonObject) -> JsonObject:
    """A setting that was added after a run counts as having had its default."""
    config = type(mabsa_tf.get_preset(recipe["preset"])).from_settings(recipe["settings"])
    sources = {role: _add_default_settings(recipe[role]) for role in _SOURCE_ROLES if role in recipe}
    return recipe | sources | {"settings": config.model_dump(mode="json")}


@dataclass(frozen=True)
class Results:
    study: Study
    path: Path

    def make_recipe(self, name: str, seed: int) -> JsonObject:
        """Collect everything that determines a run, except the data."""
        run = self.study.runs[name]
        settings = mabsa_tf.get_preset(run.preset, **run.overrides, seed=seed).model_dump(mode="json")
        sources = {role: self.make_recipe(source, seed) for role in _SOURCE_ROLES if (source := getattr(run, role))}
        return {"preset": run.preset, "settings": settings, "variants": run.variants, **sources}

    def _is_current(self, result: JsonObject) -> bool:
        name, seed = result["run"], result["seed"]
        if name not in self.study.runs or seed >= self.study.runs[name].seeds:
            return False
        expected_recipe = self.make_recipe(name, seed)
        try:
            return _add_default_settings(result["recipe"]) == expected_recipe
        except mabsa_tf.MabsaError:  # its preset or one of its settings has been removed
            return False

    def read_current(self) -> ResultsByRun:
        """Read the results whose recipe is the one that the study and the presets give now."""
        by_run: ResultsByRun = {name: {} for name in self.study.runs}
        for result in filter(self._is_current, read_results(self.path)):
            by_run[result["run"]][result["seed"]] = result
        return by_run

    def get(self, name: str, seed: int) -> JsonObject | None:
        """Get a run's result, or None if it is missing or its recipe has changed."""
        return self.read_current()[name].get(seed)

    def put(self, name: str, seed: int, result: JsonObject) -> None:
        write_result(name, {"seed": seed, "recipe": self.make_recipe(name, seed), **result}, self.path)

    def read_data_digests(self) -> set[str]:
        return {result["data"] for result in read_results(self.path)}
