"""`gpuomics run`: a YAML file of commands. Its keys are the commands' own options."""

import difflib
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuomics.cli.commands import REUSE
from gpuomics.errors import InputError
from gpuomics.interface.declaration import ANALYSES
from gpuomics.io.sources import sources_in


def run(
    context: typer.Context,
    config: Annotated[Path, typer.Argument(help="A YAML file; configs/ has examples.")],
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run",
            help="Check every step, estimate those whose inputs exist, and write nothing.",
        ),
    ] = False,
) -> None:
    """Run the commands in a config file, in order. Steps that are up to date are skipped."""
    import yaml

    class Loader(yaml.BaseLoader):
        """Every value stays text, as on the command line: a column called `no` is not False."""

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            keys = [_key(key.value) for key, _ in node.value]
            if key := next((key for key in keys if keys.count(key) > 1), None):
                raise yaml.MarkedYAMLError(
                    problem=f"{key!r} is given twice", problem_mark=node.start_mark
                )
            return super().construct_mapping(node, deep)

    try:
        with config.open("rb") as file:
            content = yaml.load(file, Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{config} is not valid YAML: {' '.join(str(error).split())}") from error
    run_steps(context, content, str(config), dry_run)


def run_steps(context: typer.Context, content: Any, source: str, dry_run: bool = False) -> None:
    """Check every step before running the first. Top-level options apply to all that have them."""
    root = context.find_root()
    commands = {name: root.command.commands[name] for name in ANALYSES}  # type: ignore[attr-defined]
    defaults = _mapping(content, source)
    if "steps" not in defaults:
        defaults = {"steps": [defaults]}
    steps = defaults.pop("steps")
    if not isinstance(steps, list) or not steps:
        raise InputError(f"In {source}, `steps` must be a list of commands with their options.")
    known = {
        "command",
        "steps",
        *(name for command in commands.values() for name in _by_key(command)),
    }
    _refuse_unknown(defaults, known, f"In {source}")

    planned, used = [], {"command"}
    for number, step in enumerate(steps, 1):
        where = f"In {source}" + (f", step {number}" if len(steps) > 1 else "")
        options = _mapping(step, f"step {number} of {source}")
        name = options.pop("command", defaults.get("command"))
        if name is None:
            raise InputError(f"{where}, `command` is missing. Choose from {', '.join(commands)}.")
        _refuse_unknown([str(name)], commands, where, "command")
        parameters = _by_key(commands[name])
        _refuse_unknown(options, parameters, where)
        used |= parameters.keys()
        if dry_run and "dry_run" in parameters:
            options["dry_run"] = "true"
        inherited = {
            key: value
            for key, value in defaults.items()
            if key in parameters and all(parameters[key] is not parameters[own] for own in options)
        }
        arguments = _arguments(parameters, inherited | options, where)
        try:
            planned.append(commands[name].make_context(name, arguments, parent=root, obj=REUSE))
            for parameter in ANALYSES[name].parameters:
                parameter.check(planned[-1].params[parameter.name])
        except InputError as error:
            raise InputError(f"{where}: {error}") from error
        except typer.TyperException as error:
            raise InputError(f"{where}: {error.format_message()}") from error
    _refuse_unknown(defaults, used, f"In {source}")
    _check_together([step.params for step in planned], source)
    for number, step in enumerate(planned, 1):
        if len(planned) > 1:
            typer.echo(f"\nStep {number} of {len(planned)}: {step.info_name}", err=True)
        rehearsing = dry_run or any(s.params.get("dry_run") for s in planned[:number])
        absent = [path for path in _inputs(step.params) if not path.exists()]
        if rehearsing and absent:
            typer.echo(f"Dry run: no estimate until an earlier step has written {absent[0]}.")
        elif dry_run and "dry_run" not in step.params:
            typer.echo("Dry run: this command makes no estimate.")
        else:
            with step:
                step.command.invoke(step)


def _check_together(steps: list[dict[str, Any]], source: str) -> None:
    """Check the steps' folders, inputs and memory limits now, not after hours of work."""
    from gpuomics.engine.resources import parse_bytes

    written: list[Path] = []
    for number, options in enumerate(steps, 1):
        out = Path(options["out"]).resolve()
        if out in written:
            raise InputError(f"In {source}, two steps write to {out}. Give each its own `out`.")
        if options.get("memory_limit"):
            parse_bytes(options["memory_limit"])
        for path in _inputs(options):
            if not path.exists() and path.resolve().parent not in written:
                raise InputError(
                    f"In {source}, step {number} reads {path}, which neither exists nor comes "
                    "from an earlier step."
                )
        written.append(out)


def _inputs(options: dict[str, Any]) -> Iterable[Path]:
    sources = sources_in([value for name, value in options.items() if name != "out"])
    return (source for source in sources if isinstance(source, Path))


def _by_key(command: Any) -> dict[str, Any]:
    """Return the command's parameters, each under every name that a config may use for it."""
    return {_key(name): own for own in command.params for name in (own.name, *own.opts)}


def _arguments(parameters: dict[str, Any], options: dict[str, Any], where: str) -> list[str]:
    for first, second in combinations(options, 2):
        if parameters[first] is parameters[second] and not parameters[first].multiple:
            raise InputError(f"{where}, {first!r} and {second!r} name one option. Give only one.")
    return [
        word for key, value in options.items() for word in _words(parameters[key], value, where)
    ]


def _key(option: Any) -> str:
    return str(option).removeprefix("--").replace("-", "_")


def _mapping(content: Any, what: str) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise InputError(f"{what} must hold `key: value` lines, such as `command: proteome`.")
    return {_key(key): value for key, value in content.items()}


def _refuse_unknown(
    names: Iterable[str], known: Iterable[str], where: str, kind: str = "key"
) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1, 0)[0]
            raise InputError(f"{where}, the {kind} {name!r} is unknown. Did you mean {nearest!r}?")


def _words(parameter: Any, value: Any, where: str) -> list[str]:
    """The command-line words for one key."""
    if value in ("", "null", "~"):
        return []
    if getattr(parameter, "is_flag", False):
        if str(value).lower() not in ("true", "false", "yes", "no"):
            raise InputError(f"{where}, {parameter.name} must be true or false, not {value!r}.")
        return [parameter.opts[0]] if str(value).lower() in ("true", "yes") else []
    repeats = value if parameter.multiple and isinstance(value, list) else [value]
    words = []
    for repeat in repeats:
        parts = repeat if isinstance(repeat, list) else [repeat]
        if len(parts) != parameter.nargs or any(isinstance(part, list | dict) for part in parts):
            shape = (
                "one value"
                if parameter.nargs == 1
                else f"a list of lists of {parameter.nargs} values"
            )
            raise InputError(f"{where}, {parameter.name} takes {shape}, not {value!r}.")
        words += parameter.opts[:1] * (parameter.param_type_name == "option") + list(
            map(str, parts)
        )
    return words
