"""A benchmark's output: Markdown tables, and bar charts."""

from pathlib import Path

COLOURS = ["#1f6feb", "#9aa4b2", "#d8b365"]


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def mean(values):
    return sum(values) / len(values) if values else None


def share(outcomes):
    return f"{mean(outcomes):.3f}" if outcomes else "–"


def held_out(outcomes):
    """Of (is held out, outcome) pairs."""
    return [outcome for is_held_out, outcome in outcomes if is_held_out]


def halves(outcomes):
    """The share on the held-out half, and on the whole set in brackets."""
    return f"{share(held_out(outcomes))} ({share([outcome for _, outcome in outcomes])})" if outcomes else "–"


def draw(path, panels):
    """Each panel is (title, labels, {series: values})."""
    from matplotlib.figure import Figure

    height = 1.2 + 0.42 * max(len(labels) for _, labels, _ in panels)
    figure = Figure(figsize=(1.5 + 5.5 * len(panels), height), layout="constrained")
    for axes, (title, labels, series) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        thickness = 0.85 / len(series)
        for number, (name, values) in enumerate(series.items()):
            places = [row + (number - (len(series) - 1) / 2) * thickness for row in range(len(labels))]
            bars = axes.barh(places, values, thickness, label=name, color=COLOURS[number])
            axes.bar_label(bars, fmt="%.2f", fontsize=6, padding=2)
        axes.set_yticks(range(len(labels)), labels, fontsize=9)
        axes.set_title(title, fontsize=11)
        axes.invert_yaxis()
        axes.margins(x=0.08, y=0.01)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    print(f"\nChart: {path}")
