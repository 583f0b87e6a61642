"""Published count tables."""

import pandas as pd

# (induction arm, remission, re-randomised, second arm): (alive at one year, patients)
_CALGB_8923 = {
    (1, 0, 0, "none"): (13, 94),
    (1, 1, 0, "none"): (7, 20),
    (1, 1, 1, "arm 0"): (28, 42),
    (1, 1, 1, "arm 1"): (28, 37),
    (2, 0, 0, "none"): (15, 89),
    (2, 1, 0, "none"): (7, 16),
    (2, 1, 1, "arm 0"): (31, 45),
    (2, 1, 1, "arm 1"): (35, 45),
}


def calgb8923() -> pd.DataFrame:
    """Survival at one year in CALGB 8923, a two-stage trial in acute myeloid leukaemia.

    Patients were randomised to an `induction` arm, 1 or 2. Some of those in `remission` were
    `rerandomized` to a `second` arm, "arm 0" or "arm 1"; the rest have "none". Who was
    re-randomised was not left to chance. `n` counts the patients.

    The trial is that of Stone et al., Blood 98(3):548, 2001, and the counts are tallied from the R
    package mets, which does not say which code is which drug.

    >>> int(cb.datasets.calgb8923()["n"].sum())
    388
    """
    rows = [
        (*history, alive, survivors if alive else patients - survivors)
        for history, (survivors, patients) in _CALGB_8923.items()
        for alive in (0, 1)
    ]
    columns = ["induction", "remission", "rerandomized", "second", "alive", "n"]
    return pd.DataFrame(rows, columns=columns)
