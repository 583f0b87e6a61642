"""Writes clinic.csv for tutorial 7. Every number is made up.

Keen patients take up physiotherapy more often, and would go back to work more often anyway.
Physiotherapy gets another 20% back to work, and keeps no one from it.
"""

from pathlib import Path

import numpy as np

random = np.random.default_rng(1)
lines = ["Back clinic: export of visits", "", "Patient;Week;Pain;Physio;Working;Note"]
for patient in range(1001, 1801):
    keenness, pain = random.random(), random.uniform(1, 9)
    physio = random.random() < 0.15 + 0.6 * keenness
    working = random.random() < 0.15 + 0.5 * keenness - 0.03 * (pain - 5) + 0.2 * physio
    note = "by phone" if random.random() < 0.1 else ""
    lines.append(f"{patient};0;{pain:.1f};{'yes' if physio else 'no'};;".replace(".", ","))
    if random.random() > 0.05:
        lines.append(f"{patient};12;;;{'yes' if working else 'no'};{note}")
Path(__file__).with_name("clinic.csv").write_text("\n".join(lines) + "\n", "utf-8")
