"""Share options, error reporting and output between `bpe-fast` and the experiment scripts."""

import io
import sys
import warnings
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Option

import experiments
from bpe_fast.errors import InputError

if TYPE_CHECKING:
    from experiments.study import Study

_TRACEBACK = "--traceback"

DryRun = Annotated[bool, Option("--dry-run", help="Only list the runs, and estimate their time.")]
Device = Annotated[
    str | None, Option(help="cpu, cuda, cuda:NUMBER or mps. By default a GPU, if there is one.")
]
Compiled = Annotated[
    bool | None,
    Option("--compile/--no-compile", help="Use torch.compile. By default, where it saves time."),
]
Workers = Annotated[int | None, Option(help="Processes that do runs; by default one a GPU.")]
Slurm = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Run on Slurm, with an option such as partition=gpu."),
]


def new_app(description: str | None = None) -> typer.Typer:
    """Return a Typer application with plain help text, to be run by `run_app`."""
    return typer.Typer(
        help=description,
        epilog=f"Add {_TRACEBACK} to any command to see where an error arose.",
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def run_app(app: typer.Typer, name: str, arguments: list[str] | None = None) -> NoReturn:
    """Run a command and exit. A mistake in its input is reported in one line.

    Any other error is a fault of this project, and shows its traceback. So does every error if
    `--traceback` is among the arguments.

    `name` is the program's name in the help text. `arguments` are by default the command line's.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    options = list(takewhile("--".__ne__, arguments))  # whatever follows `--` is the user's text
    others = [option for option in options if option != _TRACEBACK] + arguments[len(options) :]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a redirected one may not be able to hold Greek
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print("Warning:", message, file=sys.stderr)
            sys.exit(app(others, prog_name=name, standalone_mode=False))
    except typer.TyperException as error:
        _fail(f"{error.format_message()} (see --help)", status=2)
    except (InputError, OSError, MemoryError) as error:
        if _TRACEBACK in options:
            raise
        _fail(_about_file(error) if isinstance(error, OSError) else str(error) or "out of memory")
    except Exception as error:
        error.add_note("This looks like a fault in bpe-fast, and not a mistake in the input.")
        raise


def _about_file(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error)


def run_study(
    corpus: Path,
    output: Path,
    study: "Study",
    dry_run: bool = False,
    workers: int | None = None,
    slurm: list[str] | None = None,
    device: str | None = None,
) -> None:
    """Run a study and print its summary, or with `dry_run` print only the planned runs.

    If any run failed, an `InputError` is raised after the summary, so that the command fails too.

    `output` is the study's folder, and `workers` and `device` are as for `sweep`. `slurm` has
    options for Slurm as NAME=VALUE strings, and if there are any, the runs are submitted there.
    """
    if dry_run:
        from experiments.running.dry_run import plan_text

        if slurm and device != "cpu":  # the nodes' GPU need not be here
            device = None
        print(plan_text(experiments.dry_run(corpus, output, study, device=device)))
        return
    from experiments.reporting.page import summary
    from gpt import processes

    options = _slurm_options(slurm) if slurm else None
    results = experiments.sweep(
        corpus, output, study, device=device, workers=workers, slurm=options, progress=True
    )
    if processes.rank() == 0:
        print(f"{summary(output)}\nReport: {output / 'report.html'}")
        if n_failed := len(results) - results["error"].null_count:
            raise InputError(f"{n_failed} of {len(results)} runs failed")


def given(context: typer.Context, names: Iterable[str]) -> list[str]:
    """Return those of a command's parameters that the user gave, spelled as options."""
    sources = {name: context.get_parameter_source(name) for name in names}
    typed = [name for name, source in sources.items() if source and source.name != "DEFAULT"]
    return ["--" + name.replace("_", "-") for name in typed]


def items(listed: str) -> list[str]:
    """Split a comma-separated option into its items, dropping blanks and surrounding spaces."""
    return [item.strip() for item in listed.split(",") if item.strip()]


def numbers(option: str, listed: str, kind: Callable[[str], Any] = int) -> list[Any]:
    """Parse the comma-separated numbers in `listed`, each as a `kind`, such as int or float.

    An item that is no such number raises an `InputError` that names the command-line `option`.
    """
    try:
        return [kind(item) for item in items(listed)]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between, not {listed!r}") from None


def _slurm_options(given: list[str]) -> dict[str, str]:
    """Parse each NAME=VALUE of `--slurm` into a keyword for submitit, with its value as text.

    Hyphens in a name become underscores. The last value of a name counts, except that all those of
    `setup`, `teardown` and `srun_args` do, each as a line.
    """
    options: dict[str, str] = {}
    for option in given:
        name, equals, value = option.partition("=")
        if not equals:
            raise InputError(f"--slurm takes NAME=VALUE, not {option!r}")
        name = name.strip().replace("-", "_")
        adds = name in options and name in ("setup", "teardown", "srun_args")
        options[name] = f"{options[name]}\n{value}" if adds else value.strip()
    return options


def _fail(message: str, status: int = 1) -> NoReturn:
    print("Error:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(status)
