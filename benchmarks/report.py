"""Figures as Markdown."""

import importlib
import os
import platform
import re
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from benchmarks.harness import Bench, Figure

HEAD = "| Measure | SkySieve | Baseline | Ratio | Target |\n|---|---|---|---|---|"


def measured(name: str, bench: Bench) -> str:
    """Run a benchmark, printing its figures as they come, and return its section of the page."""
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n{name}\n{HEAD}", flush=True)
    figures = []
    for figure in module.measure(bench):
        print(row(figure), flush=True)
        figures.append(figure)
    return section(module.__doc__ or name, figures)


def row(figure: Figure) -> str:
    def amount(value: float) -> str:
        return f"{_number(value)} {figure.unit}".strip().replace(" %", "%")

    baseline = ratio = ""
    if figure.baseline is not None:
        baseline = f"{amount(figure.baseline)}: {figure.baseline_name}"
        ratio = f"{_number(figure.value / figure.baseline)}x" if figure.baseline else ""
    target = ", ".join(
        f"{sign} {_number(bound) + 'x' if figure.relative else amount(bound)}"
        for sign, bound in (("at least", figure.at_least), ("at most", figure.at_most))
        if bound is not None
    )
    missed = "" if figure.met else ": **missed**"
    return f"| {figure.name} | {amount(figure.value)} | {baseline} | {ratio} | {target}{missed} |"


def section(method: str, figures: Iterable[Figure]) -> str:
    """A benchmark's docstring, whose first line is its title, and then its table."""
    title, _, rest = method.partition("\n")
    return "\n".join([f"## {title.rstrip('.')}", "", rest.strip(), "", HEAD, *map(row, figures), ""])


def page(sections: Iterable[str]) -> str:
    models = re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    opening = (
        "# Figures\n\n"
        f"Measured on {date.today()}, on {os.cpu_count()} cores ({models[0]}) with {memory_gb:.0f} GB "
        "and no GPU.\nThis command measures them again and rewrites this page; "
        "[architecture](architecture.md#benchmarks) has its options.\n\n"
        "    python -m benchmarks --data DATA --page docs/figures.md\n\n"
        "Data is simulated unless it is called real. A ratio is SkySieve's figure over the baseline's.\n"
        'A baseline was measured in the same run unless it is marked "quoted".\n'
    )
    return "\n".join([opening, *sections])


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{4 if 99 < value < 100 else 3}g}"
