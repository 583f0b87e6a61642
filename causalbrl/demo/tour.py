"""Run every part of the demo."""

from pathlib import Path

from matplotlib.figure import Figure

from causalbrl.demo import alcohol, calgb, chain, lipids

PARTS = {"calgb": calgb, "chain": chain, "alcohol": alcohol, "lipids": lipids}


def tour(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, (name, part) in enumerate(PARTS.items(), start=1):
        heading = f"{number}. {part.TITLE}"
        print(f"{heading}\n{'=' * len(heading)}", flush=True)
        figure = Figure(figsize=(10, 4.2), layout="constrained")
        figure.suptitle(part.TITLE)
        part.show(figure)
        figure.savefig(folder / f"{name}.png", dpi=120)
        print(f"\nPlot: {folder / f'{name}.png'}\n", flush=True)
