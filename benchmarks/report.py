"""The results as the Markdown of docs/performance.md, and as JSON."""

import os
import platform
import textwrap
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Literal

from contenders import CONTENDERS
from measure import Result
from workloads import WORKLOADS

type Unit = Literal["milliseconds", "megabytes"]

PEER_PACKAGES = (
    "anthropic",
    "openai",
    "google-genai",
    "boto3",
    "litellm",
    "pydantic-ai-slim",
    "langchain",
    "openai-agents",
)
MINIMUM_RATIO = 2
# A second target on these dialects: the CPU time of the `sdk` contender divided by toolwire's.
SDK_TARGET_RATIOS = {"gemini": 3, "converse": 3}


@dataclass
class Row:
    workload: str
    dialect: str
    results: dict[str, Result]

    def get_values(self, unit: Unit) -> dict[str, float]:
        """Return the measurement of each contender that did not fail."""
        return {name: getattr(result, unit) for name, result in self.results.items() if not result.error}

    def get_best_peer_value(self, unit: Unit) -> float | None:
        values = self.get_values(unit)
        return min(
            (value for name, value in values.items() if name not in ("toolwire", "baseline", "floor")), default=None
        )

    def compute_ratio(self, unit: Unit) -> float | None:
        """Return the best peer's measurement divided by toolwire's."""
        peer_value = self.get_best_peer_value(unit)
        toolwire_value = self.get_values(unit).get("toolwire")
        return peer_value / toolwire_value if peer_value and toolwire_value else None


def list_contenders(rows: list[Row]) -> list[str]:
    return [name for name in CONTENDERS if any(name in row.results for row in rows)]


def format_number(value: float | None) -> str:
    if value is None:
        return "-"
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def format_table(header: list[str], rows: list[list[str]], text_column_count: int = 2) -> str:
    alignments = ["---"] * text_column_count + ["--:"] * (len(header) - text_column_count)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, alignments, *rows])


def format_verdict(ratio: float, target_ratio: float) -> str:
    return "met" if ratio >= target_ratio else "missed"


def format_cpu_target(row: Row, ratio: float) -> str:
    target_ratio = WORKLOADS[row.workload].target_ratio
    text = f"{target_ratio}x, {format_verdict(ratio, target_ratio)}"
    if ratio < MINIMUM_RATIO:
        return f"{text}, **below {MINIMUM_RATIO}x**"
    times = row.get_values("milliseconds")
    if ratio < target_ratio and "sdk" in times and (sdk_target := SDK_TARGET_RATIOS.get(row.dialect)):
        return f"{text}; {sdk_target}x sdk, {format_verdict(times['sdk'] / times['toolwire'], sdk_target)}"
    return text


def format_result_cells(row: Row, contender_names: list[str]) -> list[str]:
    times = {name: format_number(value) for name, value in row.get_values("milliseconds").items()}
    time_cells = dict.fromkeys(row.results, "FAILED") | times
    cpu_ratio = row.compute_ratio("milliseconds")
    memory_ratio = row.compute_ratio("megabytes")
    return [
        row.workload,
        row.dialect,
        *(time_cells.get(name, "-") for name in contender_names),
        f"**{cpu_ratio:.2f}x**" if cpu_ratio else "-",
        format_cpu_target(row, cpu_ratio) if cpu_ratio else "-",
        format_number(row.get_values("megabytes").get("toolwire")),
        format_number(row.get_best_peer_value("megabytes")) + (", missed" if memory_ratio and memory_ratio < 1 else ""),
    ]


def describe_setup(use_tls: bool) -> str:
    installed = {package.name: package.version for package in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PEER_PACKAGES if name in installed)
    machine = f"{os.process_cpu_count()} {platform.machine()} cores, {platform.system()}"
    protocol = "TLS" if use_tls else "plain HTTP"
    return f"Measured over {protocol} on {machine}, Python {platform.python_version()}, with {versions}."


def format_markdown_report(rows: list[Row], use_tls: bool) -> str:
    contender_names = list_contenders(rows)
    header = [
        "Workload",
        "Dialect",
        *contender_names,
        "Fastest peer / toolwire",
        "Target",
        "Memory, MB",
        "Leanest peer",
    ]
    table = format_table(header, [format_result_cells(row, contender_names) for row in rows])
    return f"{table}\n\n{textwrap.fill(describe_setup(use_tls), 120, break_on_hyphens=False)}"


def create_json_report(rows: list[Row], use_tls: bool) -> dict:
    def summarize_row(row: Row) -> dict:
        return asdict(row) | {
            "median_ms": row.get_values("milliseconds"),
            "target": WORKLOADS[row.workload].target_ratio,
            "cpu_ratio": row.compute_ratio("milliseconds"),
            "memory_ratio": row.compute_ratio("megabytes"),
        }

    return {"setup": describe_setup(use_tls), "rows": [summarize_row(row) for row in rows]}
