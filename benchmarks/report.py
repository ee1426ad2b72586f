"""Figures as Markdown."""

import ast
import importlib
import os
import platform
import re
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path

from benchmarks.harness import Bench, Figure

HEAD = "| Measure | SkySieve | Baseline | Ratio | Target |\n|---|---|---|---|---|"
OPENING = """# Figures

This command measures them again and rewrites this page.
[Architecture](architecture.md#benchmarks) has its options.

    python -m benchmarks --data DATA --page docs/figures.md

Each section says when and where it was measured. None used a GPU. Data is simulated unless it is called real.
A ratio is SkySieve's figure over the baseline's.
A baseline was measured in the same run unless it is marked "quoted".
"""


def measured(name: str, bench: Bench) -> str:
    """Run a benchmark, printing its figures as they come, and return its section of the page."""
    module = importlib.import_module(f"benchmarks.{name}")
    print(f"\n{name}\n{HEAD}", flush=True)
    figures = []
    for figure in module.measure(bench):
        print(row(figure), flush=True)
        figures.append(figure)
    return section(module.__doc__ or name, figures, bench.scale)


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


def section(method: str, figures: Iterable[Figure], scale: float) -> str:
    """A benchmark's docstring, whose first line is its title, then where it ran, and its table."""
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    where = f"Measured on {date.today()}, on {os.cpu_count()} cores ({_processor()}) with {memory_gb:.0f} GB."
    if scale != 1:
        where += f" **The inputs were {scale:g} of the sizes above**, and the targets are for the full sizes."
    rest = method.partition("\n")[2].strip()
    return "\n".join([heading(method), "", rest, "", where, "", HEAD, *map(row, figures), ""])


def _processor() -> str:
    """Its name and its widest vectors, since virtual machines give several generations one name."""
    description = Path("/proc/cpuinfo").read_text()
    names = re.findall(r"model name\s*: (.+)", description) or [platform.machine()]
    vectors = [name for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in description]
    return ", ".join([names[0], *vectors[:1]])


def heading(method: str) -> str:
    return f"## {method.splitlines()[0].rstrip('.')}"


def page(earlier: str, sections: Mapping[str, str | None]) -> str:
    """`sections` has each benchmark's new result by name, or None to keep the earlier page's."""
    kept = {part.splitlines()[0]: part.strip() + "\n" for part in re.split(r"(?m)^(?=## )", earlier) if part}
    parts = [OPENING]
    for name, result in sections.items():
        method = ast.get_docstring(ast.parse(Path(__file__).with_name(f"{name}.py").read_text())) or name
        unmeasured = f"{heading(method)}\n\nIt has not been measured. Its benchmark is `{name}`.\n"
        parts.append(result or kept.get(heading(method), unmeasured))
    return "\n".join(parts)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{4 if 99 < value < 100 else 3}g}"
