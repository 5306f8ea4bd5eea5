"""Groups of flags that several commands take, each beside the function that reads it."""

import runpy
from collections.abc import Sequence
from typing import Any

from absl import flags

from tagkd.core.errors import UserError, first_line, require
from tagkd.owner.preferences import PreferenceChanges
from tagkd.reports.row_formats import FORMATS

_TABLE_OPTIONS = {
    "id_column": "The column of a table that holds ids.",
    "tags_column": "The column that holds tags.",
    "tag_separator": "What joins the tags in a cell: punctuation, space or none.",
    "encoding": "A table's encoding, if the detected one is wrong.",
    "sheet": "The sheet of a workbook.",
}
_COPY_SWITCHES = {
    "keep_date": "Keep the date and time at which each was taken.",
    "keep_names": "Keep the names of files and subfolders, which may tell of people or places.",
    "remove_stale": "Delete tagkd's own earlier copies of photos that are no longer fine.",
}


class _CodeParser(flags.ArgumentParser):
    """Runs the file as its flag is read, as ml_collections does a config."""

    def parse(self, argument: str) -> str:
        require(argument, "--code has no value")
        try:
            runpy.run_path(argument)
        except Exception as error:  # It is the user's own program, and may raise anything.
            raise UserError(f"cannot run --code={argument}: {first_line(error)}") from error
        return argument


def define_code(values: flags.FlagValues) -> None:
    """Adds `--code`, by which a command learns of the user's families, losses and strategies."""
    about = "A Python file to run first, which registers your own families, losses and strategies."
    flags.DEFINE(_CodeParser(), "code", None, about, flag_values=values)


def define_table_options(values: flags.FlagValues) -> None:
    """Adds the flags that settle what is ambiguous in a table."""
    for name, about in _TABLE_OPTIONS.items():
        flags.DEFINE_string(name, "", about, flag_values=values)
    flags.DEFINE_boolean("headerless", False, "The rows are id,tag,tag,...", flag_values=values)


def table_options(values: flags.FlagValues) -> dict[str, Any]:
    """The values of the flags for tables, by the names that `TableOptions` gives them."""
    return {name: values[name].value for name in (*_TABLE_OPTIONS, "headerless")}


def define_predictor(values: flags.FlagValues) -> None:
    """Adds the flags that say how a model of tags is used."""
    from tagkd.inference.predictor import DEFAULT_RECALL

    flags.DEFINE_multi_string(
        "more_tags",
        [],
        "A table of further tags by id, for a model that had such.",
        flag_values=values,
    )
    about = "A table of ids and p_private from another model, for a model that had such."
    flags.DEFINE_string("scores", "", about, flag_values=values)
    about = "The column of those scores. Without --scores, it is one of the photos' own table."
    flags.DEFINE_string("scores_column", "", about, flag_values=values)
    flags.DEFINE_float(
        "recall",
        DEFAULT_RECALL,
        "The share of private photos that are to be 'private' or 'review'.",
        flag_values=values,
    )
    define_code(values)


def define_models(values: flags.FlagValues) -> None:
    """Adds the flags that name a workdir, and the models that judge photos."""
    about = "Where your verdicts and rules are kept; by default, in your user's data folder."
    flags.DEFINE_string("workdir", None, about, flag_values=values)
    about = "A model folder from pixels, or 'bundled'; by default, the workdir's or the bundled."
    flags.DEFINE_string("model", None, about, flag_values=values)
    about = "A model folder from kd or semi, or 'bundled'; with the same default."
    flags.DEFINE_string("tag_model", None, about, flag_values=values)
    define_code(values)


def define_scanner(values: flags.FlagValues) -> None:
    """Adds the flags that say how photos are judged."""
    about = "Kinds that flag nothing, joined by commas, or 'none'. See `tagkd scan --list_kinds`."
    flags.DEFINE_multi_string("allow", None, about, flag_values=values)
    about = "One more thing that makes a photo private, in any language."
    flags.DEFINE_multi_string("also", [], about, flag_values=values)
    about = "Stop looking for a thing that an earlier --also named."
    flags.DEFINE_multi_string("forget", [], about, flag_values=values)
    define_models(values)


def define_copies(values: flags.FlagValues) -> None:
    """Adds the flags that say where copies go, and what they keep."""
    about = "The folder for the copies, outside that of the photos."
    flags.DEFINE_string("output", None, about, flag_values=values)
    for name, about in _COPY_SWITCHES.items():
        flags.DEFINE_boolean(name, False, about, flag_values=values)


def copy_options(values: flags.FlagValues) -> dict[str, Any]:
    """The values of the flags of `define_copies`, by their names."""
    return {name: values[name].value for name in ("output", *_COPY_SWITCHES)}


def define_start_afresh(values: flags.FlagValues) -> None:
    """Adds the flag by which a user does without their earlier verdicts."""
    about = "Use a new workdir although another has verdicts on these photos."
    flags.DEFINE_boolean("start_afresh", False, about, flag_values=values)


def joined_by_commas(name: str, given: Sequence[str]) -> list[str]:
    """The words of a flag that may be repeated, and may hold several."""
    words = [word.strip() for value in given for word in value.split(",") if word.strip()]
    require(words, f"--{name} has no value")
    return words


def preference_changes(values: flags.FlagValues) -> PreferenceChanges:
    """What the flags of `define_scanner` ask for."""
    allow = None if values.allow is None else joined_by_commas("allow", values.allow)
    return PreferenceChanges(values.model, values.tag_model, values.also, values.forget, allow)


def define_outputs(values: flags.FlagValues) -> None:
    """Adds `--format` and `--report`, which say how decisions are shown."""
    flags.DEFINE_string("format", "table", f"One of {', '.join(FORMATS)}.", flag_values=values)
    flags.DEFINE_string(
        "report",
        None,
        "Write an HTML page of thumbnails, with those to decide on first.",
        flag_values=values,
    )


def define_gates(values: flags.FlagValues) -> None:
    """Adds `--fail_on_private` and `--fail_on_doubt`, by which a script can stop an upload."""
    flags.DEFINE_boolean(
        "fail_on_private", False, "Exit with 1 if any photo is private.", flag_values=values
    )
    flags.DEFINE_boolean(
        "fail_on_doubt",
        False,
        "Exit with 1 unless every file is read and every photo is cleared.",
        flag_values=values,
    )


def gate_status(values: flags.FlagValues, *, private: int, doubtful: int) -> int:
    """The exit status, from the numbers of photos that are private, and that are not cleared."""
    if values.fail_on_private and private:
        return 1
    if values.fail_on_doubt and doubtful:
        return 1
    return 0
